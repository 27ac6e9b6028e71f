"""The CUDA provider's kernel table, against a GPU: what runs there in float32 must still run after
a conversion to half precision. It needs no download. In a Python with onnxruntime-gpu and onnx:

python -m pytest tests/e2e/cuda_kernels_test.py
"""

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.differential import conformance
from tests.support import command, exports, judge

pytestmark = pytest.mark.skipif(
    "CUDAExecutionProvider" not in onnxruntime.get_available_providers(), reason="needs a GPU"
)


def one_of_each_operator():
    """The first of onnx's node tests that takes float32."""
    chosen = {}
    for _, sample in conformance.samples():
        nodes = sample.model.graph.node
        is_float = (getattr(it, "dtype", None) == np.float32 for it in sample.feeds.values())
        if len(nodes) == 1 and not nodes[0].domain and any(is_float):
            chosen.setdefault(nodes[0].op_type, sample)
    return chosen


SAMPLES = one_of_each_operator()


@pytest.mark.parametrize("half", ["--fp16", "--bf16"])
@pytest.mark.parametrize("opset", [17, 23])
@pytest.mark.parametrize("operator", sorted(SAMPLES))
def test_an_operator(operator, opset, half, tmp_path):
    sample, source, output = SAMPLES[operator], tmp_path / "in.onnx", tmp_path / "out.onnx"
    onnx.save(sample.model, source)
    try:
        command.run("convert", source, "-o", source, "--opset", opset)
        expected = judge.gpu_session(source).run(None, sample.feeds)
    except Exception:
        pytest.skip("it does not run in float32 at this opset")
    report = command.report("convert", source, "-o", output, "--target", "ort-cuda", half)
    assert report["least_runtime"]
    actual = judge.gpu_session(output).run(None, sample.feeds)
    if operator not in ("Bernoulli", "Dropout", "RandomUniformLike"):
        judge.assert_close(actual, expected, 0.05)


@pytest.mark.parametrize(("half", "tolerance"), [("", 1e-4), ("--fp16", 1e-2), ("--bf16", 0.1)])
@pytest.mark.parametrize("name", [*exports.TRANSFORMERS, "resnet"])
def test_a_committed_export(name, half, tolerance, tmp_path):
    output = tmp_path / "out.onnx"
    command.run("optimize", exports.path(name), "-o", output, "--target", "ort-cuda", *half.split())
    original = judge.session(exports.path(name))
    feeds = exports.feeds(original, 2, 3, "right", 4)
    actual = judge.gpu_session(output).run(None, feeds)
    judge.assert_close(actual, original.run(None, feeds), tolerance)
