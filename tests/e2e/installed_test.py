"""The installed wheel beside torch, on a Python that is not conda's.

tools/models/python -m pip install .
tools/models/python -m pytest tests/e2e/installed_test.py
"""

import itertools
import subprocess
import sys

import onnx
import pytest

from tests.support import command, judge

JOB = """
assert "site-packages" in onnxmill.__file__
onnxmill.optimize(onnx.load(sys.argv[1]), "out.onnx", fp16=True, verify=True)
onnx.checker.check_model("out.onnx", full_check=True)
onnxruntime.InferenceSession("out.onnx")
assert (torch.ones(2, 2) @ torch.ones(2, 2)).sum() == 8
"""


def test_the_example(tmp_path):
    example = command.ROOT / "examples/from_torch.py"
    subprocess.run([sys.executable, "-I", example, tmp_path / "out.onnx"], check=True)
    assert judge.operators(onnx.load(tmp_path / "out.onnx"))["QuantizeLinear"] > 0


ORDERS = [it for it in itertools.permutations(["onnxmill", "torch", "onnx, onnxruntime"])]


@pytest.mark.parametrize("order", ORDERS, ids=str)
def test_any_order_of_imports(order, tmp_path):
    script = f"import sys, {', '.join(order)}{JOB}"
    model = command.TESTDATA / "exports/tiny_bert.onnx"
    subprocess.run([sys.executable, "-I", "-c", script, model], cwd=tmp_path, check=True)
