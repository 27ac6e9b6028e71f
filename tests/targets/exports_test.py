"""The committed exports, for every target and precision, at ONNX Runtime's default settings."""

import numpy as np
import onnx
import pytest

from tests.support import command, exports, judge

# The flags, and the relative error that any runtime may add. Its kernels for blocks of weights may
# take the activations to 8 bits.
PRECISIONS = {
    "": 1e-4,
    "--fp16": 1e-2,
    "--int8 --min-elements 256": 1e-2,
    "--int8-static --calibration": 1e-2,
    "--weight-bits 8 --min-elements 256": 3e-2,
    "--int4 --min-elements 256": 3e-2,
    "--int4 --min-elements 256 --fp16": 3e-2,
}
TARGETS = ["--opset 23", *(f"--target {it}" for it in ("onnx", "ort-cpu", "ort-cuda", "ort-web"))]


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("name", [*exports.TRANSFORMERS, "resnet"])
def test_every_target_runs_where_the_report_says(name, precision, tmp_path):
    original = judge.session(exports.path(name))
    runs = [exports.feeds(original, *it) for it in [(2, 6, "right", 0), (2, 3, "right", 4)]]
    flags = precision.split()
    if "--calibration" in flags:
        for index, feeds in enumerate(runs):
            np.savez(tmp_path / f"{index}.npz", **feeds)
        flags.append(tmp_path)

    def error(more, optimized):
        output = tmp_path / "out.onnx"
        report = command.report("optimize", exports.path(name), "-o", output, *flags, *more.split())
        assert report["least_runtime"]["version"] == "1.24"
        result = judge.session(output, optimized)
        return max(
            judge.relative_error(result.run(None, it), original.run(None, it)) for it in runs
        )

    # What these random weights lose to quantization itself, in standard and unfused operators.
    loss = error("--skip ^fuse-", optimized=False) if precision not in ("", "--fp16") else 0
    assert loss < 0.5
    for target in TARGETS:
        assert error(target, optimized=True) <= 1.25 * loss + PRECISIONS[precision], target


@pytest.mark.parametrize("flags", ["--target ort-web", "--passes spell-out-operators"])
def test_spelling_out_keeps_to_the_opset_that_was_asked_for(flags, tmp_path):
    fused, output = tmp_path / "fused.onnx", tmp_path / "out.onnx"
    command.run("optimize", exports.path("bert"), "-o", fused, "--target", "ort-cpu")
    command.run("optimize", fused, "-o", output, *flags.split(), "--opset", 12, "--verify")
    assert {it.domain: it.version for it in onnx.load(output).opset_import}[""] == 12


@pytest.mark.parametrize("target", ["ort-cpu", "ort-cuda", "ort-web", "openvino", "qnn"])
def test_only_a_cpu_is_said_to_be_slow_in_float16(target, tmp_path):
    flags = ["--target", target, "--fp16", "--dim", "batch=1", "--dim", "sequence=8"]
    said = command.run("optimize", exports.path("bert"), "-o", tmp_path / "out.onnx", *flags).stdout
    assert ("float16 arithmetic is slower" in said) == (target == "ort-cpu")
