"""Inputs whose channels are uneven, as a normalization or the samples show."""

import numpy as np
import pytest

from tests.passes.quantize.support import build, normal, quantize, tensors

every_target = pytest.mark.parametrize("target", ["--target=onnx", "--target=ort-cpu"])
_UNEVEN = np.where(np.arange(64) % 32 == 0, 100, 1).astype("f")
_X = {"x": normal(16, 64)}


def _normed(product, gain, **weights):
    text = f"""g (float[N,64] x) => (float[N,48] y) {{
        h = LayerNormalization(x, gain) {product} }}"""
    return build(text, {"gain": gain, **weights})


def _factors(result):
    return [it for it in tensors(result.model) if it.name.endswith("_smoothing")]


@every_target
@pytest.mark.parametrize("turned", [False, True])
def test_large_channels_leave_the_others_their_precision(target, turned, tmp_path):
    w = normal(64, 48) / _UNEVEN[:, None]
    model = _normed(f"y = Gemm<transB={int(turned)}>(h, w)", _UNEVEN, w=w.T if turned else w)
    result = quantize(tmp_path, model, "--int8", target, job="convert")
    assert len(_factors(result)) == 1
    assert result.error(_X) < 0.04


@every_target
def test_products_of_one_input_share_the_work(target, tmp_path):
    weights = {"u": normal(64, 48), "w": normal(64, 48, seed=1)}
    model = _normed("a = MatMul(h, u) b = MatMul(h, w) y = Max(a, b)", _UNEVEN, **weights)
    result = quantize(tmp_path, model, "--int8", target)
    assert len(_factors(result)) == result.operators["DynamicQuantizeLinear"] == 1
    assert result.error(_X) < 0.04


@every_target
def test_a_tied_embedding_is_looked_up_unscaled(target, tmp_path):
    text = """g (int64[N] ids) => (float[N,64] x, float[N,90] y) {
        x = Gather(table, ids) h = LayerNormalization(x, gain)
        w = Transpose(table) y = MatMul(h, w) }"""
    model = build(text, {"table": normal(90, 64), "gain": _UNEVEN})
    result = quantize(tmp_path, model, "--int8", target)
    assert result.array(_factors(result)[0].name).min() == 1 / 8
    assert result.error({"ids": np.arange(90)}) < 0.07


def test_even_channels_cost_no_node(tmp_path):
    model = _normed("y = MatMul(h, w)", np.linspace(0.7, 1.4, 64, dtype="f"), w=normal(64, 48))
    result = quantize(tmp_path, model, "--int8", "--target=ort-cpu")
    assert result.operators == {"LayerNormalization": 1, "DynamicQuantizeMatMul": 1}


def test_a_norm_that_is_spelled_out_counts_but_a_plain_factor_does_not(tmp_path):
    text = """g (float[N,64] x) => (float[N,48] y) {
        s = Mul(x, x) m = ReduceMean<axes=[-1]>(s) r = Sqrt(m) i = Reciprocal(r) n = Mul(x, i)
        h = Mul(n, gain) y = MatMul(h, w) }"""
    weights = {"gain": _UNEVEN, "w": normal(64, 48)}
    assert _factors(quantize(tmp_path, build(text, weights), "--int8"))
    plain = quantize(tmp_path, build(text.replace("(n, gain)", "(x, gain)"), weights), "--int8")
    assert not _factors(plain)
    assert plain.error({"x": _X["x"] / _UNEVEN}) < 0.04


def test_a_weight_with_another_kind_of_input_is_left_even(tmp_path):
    model = _normed("a = MatMul(h, w) b = MatMul(x, w) y = Add(a, b)", _UNEVEN, w=normal(64, 48))
    assert not _factors(quantize(tmp_path, model, "--int8"))


def test_dead_channels_make_no_outliers_of_the_others(tmp_path):
    model = _normed("y = MatMul(h, w)", (np.arange(64) > 40).astype("f"), w=normal(64, 48))
    assert not _factors(quantize(tmp_path, model, "--int8"))


def _product_of_uneven_inputs(tmp_path, sizes, *flags):
    model = build(
        "g (float[N,64] x) => (float[N,48] y) { y = MatMul(x, w) }", {"w": normal(64, 48)}
    )
    samples = [{"x": normal(256, 64, seed=seed) * sizes} for seed in range(3)]
    result = quantize(tmp_path, model, *flags, samples=samples[1:])
    return _factors(result), result.error(samples[0])


@pytest.mark.parametrize("rounding", ["nearest", "compensated"])
def test_samples_show_which_rows_of_a_block_need_the_precision(rounding, tmp_path):
    sizes = np.where(np.arange(64) % 8 == 0, 12, 1).astype("f")
    flags = "--int4", "--rounding", rounding
    factors, error = _product_of_uneven_inputs(tmp_path, sizes, *flags, "--target=ort-cpu")
    none, unscaled_error = _product_of_uneven_inputs(tmp_path, sizes, *flags, "--target=ort-cuda")
    assert factors and not none and error < 0.93 * unscaled_error


def test_blocks_that_are_even_in_themselves_cost_no_node(tmp_path):
    sizes = np.repeat(np.float32([1, 12]), 32)
    factors, error = _product_of_uneven_inputs(tmp_path, sizes, "--int4", "--target=ort-cpu")
    assert not factors and error < 0.1
