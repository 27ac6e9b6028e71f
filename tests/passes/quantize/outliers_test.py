"""--int8 where one token, or one channel, is far larger than the rest."""

import numpy as np
import pytest

from tests.passes.quantize.support import build, normal, quantize

every_target = pytest.mark.parametrize("target", ["--target=onnx", "--target=ort-cpu"])
_GATED = """g (float[N,64] x) => (float[N,64] y) {
    g = MatMul(x, gate) s = Sigmoid(g) a = Mul(g, s) u = MatMul(x, up) h = Mul(a, %s)
    y = MatMul(h, down) }"""
_WEIGHTS = {name: normal(64, 64, seed=i) / 8 for i, name in enumerate(["gate", "up", "down"])}


def _language_model(classes):
    text = f"""g (int64[N] ids) => (float[N,{classes}] logits) <int64[1] last = {{-1}}> {{
        x = Gather(table, ids) h = MatMul(x, w)
        size = ReduceL2<axes = [-1]>(h) n = Div(h, size) logits = MatMul(n, head) }}"""
    table = normal(100, 64)
    table[0] *= 1000
    return build(text, {"table": table, "w": normal(64, 64), "head": normal(64, classes)})


@every_target
def test_a_huge_first_token_leaves_the_others_their_precision(target, tmp_path):
    result = quantize(tmp_path, _language_model(100), "--int8", target)
    assert result.error({"ids": np.arange(20)}) < 0.03
    (note,) = result.notes("outliers").values()
    assert note["text"].startswith("2 of the weights")
    assert ("MatMulNBits" in result.operators) == ("ort-cpu" in target)


def test_a_range_keeps_a_scale_for_each_channel(tmp_path):
    flags = ["--int8", "--int8-range", "portable", "--target", "ort-cpu"]
    result = quantize(tmp_path, _language_model(100), *flags)
    assert "MatMulNBits" not in result.operators
    assert result.error({"ids": np.arange(20)}) < 0.03


@every_target
def test_a_classifier_keeps_the_fast_form(target, tmp_path):
    assert not quantize(tmp_path, _language_model(7), "--int8", target).notes("outliers")


@every_target
def test_only_the_product_after_a_gate_is_at_risk(target, tmp_path):
    result = quantize(tmp_path, build(_GATED % "u", _WEIGHTS), "--int8", target)
    (note,) = result.notes("outliers").values()
    assert note["text"].startswith("1 of the weights")
    assert result.error({"x": normal(9, 64)}, {"x": np.zeros((2, 64), "f")}) < 0.04
    assert not quantize(tmp_path, build(_GATED % "s", _WEIGHTS), "--int8", target).notes("outliers")


def test_a_narrow_weight_is_not_padded_to_twice_its_size(tmp_path):
    text = """g (int64[N] ids) => (float[N,2000] logits) {
        x = Gather(table, ids) h = MatMul(x, w)
        head = Transpose(table) logits = MatMul(h, head) }"""
    model = build(text, {"table": normal(2000, 32), "w": normal(32, 32)})
    result = quantize(tmp_path, model, "--int8", "--target", "ort-cpu")
    assert result.path.stat().st_size < 0.3 * model.ByteSize()
    assert result.error({"ids": np.arange(20)}) < 0.03
