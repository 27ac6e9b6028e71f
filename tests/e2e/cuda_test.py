"""`--target ort-cuda` and half precision on a GPU, against the original on the CPU.

In a Python that has onnxruntime-gpu, onnx and pytest:

python -m pytest tests/e2e/cuda_test.py
"""

import onnxruntime
import pytest

from tests.passes.fusion import catalogue
from tests.support import command, judge, traps
from tools import models

pytestmark = pytest.mark.skipif(
    "CUDAExecutionProvider" not in onnxruntime.get_available_providers(), reason="needs a GPU"
)

TOLERANCES = {
    "--target ort-cuda": 1e-4,
    "--target ort-cuda --fp16": 1e-2,
    "--target ort-cuda --bf16": 1e-1,
    "--target ort-cuda --weight-bits 8 --min-elements 256 --fp16": 5e-2,
    "--opset 23 --fp16": 1e-2,
    "--fp16": 1e-2,
}


@pytest.mark.parametrize("flags", TOLERANCES)
@pytest.mark.parametrize("name", models.names("tiny", "held-out"))
def test_an_export(name, flags, tmp_path):
    output = tmp_path / "out.onnx"
    command.run("optimize", models.path(name), "-o", output, *flags.split())
    catalogue.assert_same_results(name, judge.gpu_session(output), TOLERANCES[flags])


@pytest.mark.parametrize("trap", traps.load("--fp16"), ids=str)
def test_a_trap(trap, tmp_path):
    result = judge.gpu_session(traps.check(trap, tmp_path).SerializeToString())
    original = judge.session(trap.model().SerializeToString())
    for feeds in trap.feeds():
        expected = original.run(None, feeds)
        judge.assert_close(result.run(None, feeds), expected, trap.settings["tolerance"])
