"""--target qnn, on Qualcomm's backend as it runs on an x86 CPU, with fall-back forbidden."""

import numpy as np
import onnx
import pytest

from tests.runtimes import checks
from tests.support import exports, judge


@pytest.mark.parametrize(("bits", "tolerance"), [(16, 0.03), (8, 0.25)])
@pytest.mark.parametrize("name", ["albert", "bert", "resnet", "vit"])
def test_export(name, bits, tolerance, tmp_path):
    session = judge.session(exports.path(name))
    samples = [exports.feeds(session, 2, 8, padding, 0) for padding in ("right", "none")]
    assert checks.check_on_qnn(exports.path(name), samples, bits, tmp_path) < tolerance


@pytest.mark.parametrize("last", [0, 1])
def test_a_difference_that_is_cast_to_bool(last, tmp_path):
    text = """<ir_version: 9, opset_import: ["" : 20]>
    g (int64[1,4] mask, float[1,4] x) => (float[1,2] y)
    <float one = {1}, float low = {-5}, float[4,2] m = {1, 2, 3, 4, 5, 6, 7, 8}> {
      real = Cast<to=1> (mask)  inverted = Sub (one, real)  is_padding = Cast<to=9> (inverted)
      picked = Where (is_padding, low, x)  y = MatMul (picked, m)
    }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "in.onnx")
    samples = [{"mask": np.array([[1, 1, 1, last]]), "x": np.array([[-3, 2, 1, 4]], "f")}]
    assert checks.check_on_qnn(tmp_path / "in.onnx", samples, 16, tmp_path) < 0.01
