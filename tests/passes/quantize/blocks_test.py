import numpy as np
import pytest

from tests.passes.quantize.support import build, normal, quantize

_PRODUCT = "g (float[N,128] x) => (float[N,64] y) { y = MatMul(x, w) }"


@pytest.mark.parametrize("target", ["onnx", "ort-cpu"])
@pytest.mark.parametrize("asymmetric", [[], ["--asymmetric"]], ids=["symmetric", "asymmetric"])
@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize(("width", "block"), [(64, 16), (48, 16), (37, 32), (20, 256)])
def test_every_layout_holds_the_matrix(target, asymmetric, bits, width, block, tmp_path):
    """Multiplying the identity, and looking up every row, gives the dequantized weights."""
    text = f"""g (float[{width},{width}] x, int64[N] ids, int64 id)
        => (float[{width},7] a, float[N,{width}] b, float[{width},9] c, float[N,{width}] d,
            float[{width}] e) {{
        a = MatMul(x, matrix)
        b = Gather(table, ids)
        c = Gemm<transB = 1>(x, tied)
        d = Gather(tied, ids)
        e = Gather(table, id) }}"""
    shapes = {"matrix": (width, 7), "table": (11, width), "tied": (9, width)}
    model = build(text, {name: normal(*shape) + 0.5 for name, shape in shapes.items()})
    flags = ["--weight-bits", bits, "--block-size", block, "--target", target, *asymmetric]
    result = quantize(tmp_path, model, *flags)
    feeds = {"x": np.eye(width, dtype=np.float32), "ids": np.arange(-1, 9), "id": np.array(10)}
    assert len(result.notes("weights quantized")) == 3
    assert result.error(feeds) < (0.11 if bits == 4 else 0.007)


def test_onnx_runtime_fuses_the_standard_form(tmp_path):
    result = quantize(tmp_path, build(_PRODUCT, {"w": normal(128, 64)}), "--int4")
    assert result.kernels() == {"MatMulNBits": 1}


def test_the_cpu_gets_the_fast_accuracy_level(tmp_path):
    model = build(_PRODUCT, {"w": normal(128, 64)})
    (node,) = quantize(tmp_path, model, "--int4", "--target", "ort-cpu").model.graph.node
    assert {it.name: it.i for it in node.attribute}["accuracy_level"] == 4


@pytest.mark.parametrize("bits", [4, 8])
def test_scales_that_come_through_a_cast_lose_the_fast_accuracy_level(bits, tmp_path):
    """The product stays in float32 for its large input, but its scales are stored in float16."""
    text = """g (float[N,128] x) => (float[N,256] y) <float large = {1e6}> {
        h = Mul(x, large) y = MatMul(h, w) }"""
    flags = ["--weight-bits", bits, "--target", "ort-cpu", "--fp16"]
    result = quantize(tmp_path, build(text, {"w": normal(128, 256)}), *flags, job="convert")
    assert result.array("w_scale").dtype == np.float16
    (node,) = (it for it in result.model.graph.node if it.op_type == "MatMulNBits")
    assert "accuracy_level" not in {it.name for it in node.attribute}
    assert result.error({"x": normal(3, 128)}) < (0.11 if bits == 4 else 0.007)


@pytest.mark.parametrize("target", ["onnx", "ort-cpu"])
@pytest.mark.parametrize("bits", [4, 8])
def test_a_float16_model_between_float32_kernels(target, bits, tmp_path):
    text = """g (float16[N,64] x) => (float16[N,64] y) {
        t = Tanh(x) p = MatMul(t, w) y = Add(p, x) }"""
    model = build(text, {"w": (normal(64, 64) / 8).astype(np.float16)})
    result = quantize(tmp_path, model, "--weight-bits", bits, "--target", target)
    assert len(result.notes("weights quantized")) == 1
    assert result.error({"x": normal(3, 64).astype(np.float16)}) < (0.07 if bits == 4 else 0.01)


def test_the_search_beats_rounding_to_nearest(tmp_path):
    weight = normal(128, 64)
    blocks = weight.reshape(4, 32, 64)
    scales = np.take_along_axis(blocks, np.abs(blocks).argmax(1, keepdims=True), 1) / -8
    nearest = np.clip(np.round(blocks / scales), -8, 7) * scales
    plain = np.linalg.norm(nearest - blocks) / np.linalg.norm(blocks)
    result = quantize(tmp_path, build(_PRODUCT, {"w": weight}), "--int4")
    assert result.notes("weights quantized")["w"]["number"] < 0.96 * plain


def test_calibration_favours_the_channels_that_matter(tmp_path):
    model = build(_PRODUCT, {"w": normal(128, 64)})
    loudness = np.where(np.arange(128) % 32 == 5, 30, 1).astype(np.float32)
    seen, unseen = ({"x": normal(32, 128, seed=seed) * loudness} for seed in (1, 2))
    blind = quantize(tmp_path, model, "--int4").error(unseen)
    assert quantize(tmp_path, model, "--int4", samples=[seen]).error(unseen) < 0.6 * blind


@pytest.mark.parametrize(
    "norm",
    ["h = LayerNormalization(x, gain)", "h = Mul(gain, x)", "m = Mul(x, gain) h = Add(m, b)"],
)
def test_without_samples_a_gain_tells_which_channels_matter(norm, tmp_path):
    gain = np.where(np.arange(128) % 32 == 5, 30, 1).astype(np.float32)
    weights = {"w": normal(128, 64), "gain": gain, "b": normal(128) / 10}
    text = f"g (float[N,128] x) => (float[N,64] y) {{ {norm} y = MatMul(h, w) }}"
    result = quantize(tmp_path, build(text, weights), "--int4", job="convert")
    assert result.error({"x": normal(32, 128)}) < 0.05


_LARGE = """g (int64[N] ids) => (float[N,256] y) {
    x = Gather(table, ids) h = MatMul(x, w) y = Gemm<transB = 1>(h, table) }"""


@pytest.mark.parametrize("scale", [1e-12, 1, 1e9])
@pytest.mark.parametrize("bits", [4, 8])
def test_narrow_scales_keep_the_fast_kernel_and_are_right_without_it(bits, scale, tmp_path):
    model = build(
        _LARGE, {"table": normal(256, 256), "w": normal(256, 256, seed=1) * np.float32(scale)}
    )
    result = quantize(tmp_path, model, "--weight-bits", bits, "--target", "ort-cpu", "--verify")
    assert result.array("w_scale").dtype.name == "bfloat16"
    assert result.kernels() == {"GatherBlockQuantized": 1, "MatMulNBits": 2}
    assert not [it for it in result.report["verification"]["notes"] if "widened" in it]
    # Folding takes the Reshape away, and the last pass puts one back.
    again = quantize(tmp_path, result.model)
    again.original = model
    assert again.error({"ids": np.arange(9)}) < (0.16 if bits == 4 else 0.015)
    assert again.array("w_scale").dtype.name == "bfloat16"


@pytest.mark.parametrize("flags", ["--target onnx", "--target ort-cuda", "--target ort-cpu --fp16"])
def test_only_the_int8_kernel_gets_narrow_scales(flags, tmp_path):
    model = build(_LARGE, {"table": normal(256, 256), "w": normal(256, 256, seed=1)})
    assert (
        quantize(tmp_path, model, "--int4", *flags.split()).array("w_scale").dtype.name
        != "bfloat16"
    )
