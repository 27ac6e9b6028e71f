"""Weights that no quantized operator reads are stored in 8 bits all the same."""

import numpy as np
import onnx
import pytest

from tests.passes.quantize.support import build, normal, quantize

_LAYERS = {
    "Conv": ("y = Conv(x, w)", (2, 16, 9), {"w": (24, 16, 3)}),
    "ConvTranspose": ("y = ConvTranspose(x, w)", (2, 16, 9), {"w": (16, 24, 4)}),
    "LSTM": (
        "a, y = LSTM<hidden_size = 32>(x, w, r)",
        (5, 2, 64),
        {"w": (1, 128, 64), "r": (1, 128, 32)},
    ),
    "GRU": (
        "a, y = GRU<hidden_size = 48>(x, w, r)",
        (5, 2, 64),
        {"w": (1, 144, 64), "r": (1, 144, 48)},
    ),
    "batched": ("y = MatMul(x, w)", (3, 2, 32), {"w": (3, 32, 64)}),
    "first operand": ("y = MatMul(w, x)", (2, 64, 5), {"w": (80, 64)}),
    "Einsum": ('y = Einsum<equation = "bi,eij->bej">(x, w)', (2, 32), {"w": (3, 32, 64)}),
}


def _layer(name, scale=lambda weight: weight / 8):
    body, shape, shapes = _LAYERS[name]
    text = f"g (float{list(shape)} x) => (float[?,?,?] y) {{ {body} }}"
    return build(text, {k: scale(normal(*v)) for k, v in shapes.items()}), {"x": normal(*shape)}


@pytest.mark.parametrize("flags", ["--weight-bits 8", "--int4 --target ort-cpu"])
@pytest.mark.parametrize("name", _LAYERS)
def test_the_file_shrinks_and_the_runtime_folds_it_back(name, flags, tmp_path):
    model, feeds = _layer(name)
    result = quantize(tmp_path, model, *flags.split(), job="convert")
    assert result.path.stat().st_size < 0.45 * model.ByteSize()
    assert result.error(feeds) < 0.012
    assert not {"Cast", "Mul"} & result.kernels().keys()


def test_a_small_filter_keeps_its_precision_beside_a_large_one(tmp_path):
    sizes = np.float32(10.0 ** -(np.arange(24) % 6))[:, None, None]
    model, feeds = _layer("Conv", lambda weight: weight * sizes)
    model.graph.node[0].output[0] = "uneven"
    model.graph.node.append(onnx.helper.make_node("Div", ["uneven", "sizes"], ["y"]))
    model.graph.initializer.append(onnx.numpy_helper.from_array(sizes[:, 0], "sizes"))
    assert quantize(tmp_path, model, "--weight-bits", 8, job="convert").error(feeds) < 0.012


def test_optimizing_the_result_leaves_it_small(tmp_path):
    model, _ = _layer("LSTM")
    once = quantize(tmp_path, model, "--weight-bits", 8).model
    assert quantize(tmp_path, once).path.stat().st_size < 0.45 * model.ByteSize()


def test_the_summary_gives_the_share_in_float_and_why(tmp_path):
    text = """g (float[5,2,64] x) => (float[1,2,64] y) {
        a, h = LSTM<hidden_size = 32>(x, w, r) y = MatMul(h, u) }"""
    weights = {"w": normal(1, 128, 64), "r": normal(1, 128, 32), "u": normal(32, 64)}
    (note,) = quantize(tmp_path, build(text, weights), "--int8").notes("share in float").values()
    assert note["text"].startswith("85% of") and "LSTM has no faster int8 form" in note["text"]
    assert not quantize(tmp_path, build(text, weights), "--int4").notes("share in float")


def test_a_table_that_no_layer_reads_stays(tmp_path):
    text = "g (float[64,64] x) => (float[64,64] y) { y = Add(x, w) }"
    result = quantize(tmp_path, build(text, {"w": normal(64, 64)}), "--weight-bits", 8)
    assert result.operators == {"Add": 1}
