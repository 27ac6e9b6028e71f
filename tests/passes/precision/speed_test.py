"""The summary says when float16 will be slower."""

import pytest

from tests.support import command, exports


@pytest.mark.parametrize(
    ("flags", "warns"),
    [
        ("--fp16 --target ort-cpu", True),
        ("--fp16", True),
        ("--fp16 --target ort-cuda", False),
        ("--fp16-weights --target ort-cpu", False),
    ],
)
def test_float16_on_a_cpu(flags, warns, tmp_path):
    source, output = exports.path("bert"), tmp_path / "out.onnx"
    summary = command.run("optimize", source, "-o", output, "--verify", *flags.split()).stdout
    assert ("slower than float32; --fp16-weights" in summary) == warns
    assert output.stat().st_size < source.stat().st_size * 0.6
