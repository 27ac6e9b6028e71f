import numpy as np
import onnx
import pytest

from tests.passes.quantize.support import build, normal, quantize
from tests.support import command, judge

_IMAGES = [{"x": normal(2, 4, 8, 8, seed=seed)} for seed in range(3)]
_PRODUCT = "g (float[N,16] x) => (float[N,8] y) { y = MatMul(x, w) }"


def _static(folder, text, weights, samples, *flags):
    return quantize(folder, build(text, weights), "--int8-static", *flags, samples=samples)


def test_a_residual_network_runs_in_integers_throughout(tmp_path):
    text = """g (float[N,4,8,8] x) => (float[N,5] y) <float zero = {0}, float six = {6}> {
        a = Conv<pads = [1, 1, 1, 1]>(x, w1, b1)
        b = Relu(a)
        c = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(b)
        d = Conv<group = 8, pads = [1, 1, 1, 1]>(c, w2)
        e = Clip(d, zero, six)
        f = Conv(e, w3, b1)
        gate = Sigmoid(f)
        gated = Mul(f, gate)
        h = Add(gated, c)
        i = Relu(h)
        j = Concat<axis = 1>(i, c)
        k = GlobalAveragePool(j)
        l = Flatten(k)
        y = Gemm<transB = 1>(l, w4, b2) }"""
    weights = {
        "w1": normal(8, 4, 3, 3) / 6,
        "w2": normal(8, 1, 3, 3),
        "w3": normal(8, 8, 1, 1) / 8,
        "w4": normal(5, 16),
        "b1": normal(8),
        "b2": normal(5),
    }
    result = _static(tmp_path, text, weights, _IMAGES)
    assert result.error(*_IMAGES) < 0.04
    assert result.kernels() == {
        "QuantizeLinear": 1,
        "QLinearConv": 3,
        "MaxPool": 1,
        "QLinearSigmoid": 1,
        "QLinearMul": 1,
        "QLinearAdd": 1,
        "QLinearConcat": 1,
        "QLinearGlobalAveragePool": 1,
        "Flatten": 1,
        "QGemm": 1,
    }


def test_products_run_in_integers_and_give_floats(tmp_path):
    text = """g (float[N,3,16] x) => (float[N,3,16] y) {
        a = MatMul(x, v) b = Add(a, bias) c = Tanh(b) d = MatMul(c, w) y = Add(d, x) }"""
    weights = {"v": normal(16, 8) / 4, "w": normal(8, 16), "bias": normal(8)}
    samples = [{"x": normal(4, 3, 16)}]
    result = _static(tmp_path, text, weights, samples)
    assert result.error(*samples) < 0.03
    assert result.operators["QuantizeLinear"] == 2
    assert result.kernels()["MatMulIntegerToFloat"] == 2


def test_the_real_export_fuses(tmp_path):
    model = onnx.load(command.TESTDATA / "exports" / "tiny_resnet.onnx")
    samples = [{"pixel_values": normal(1, 3, 224, 224, seed=seed)} for seed in range(2)]
    result = quantize(tmp_path, model, "--int8-static", samples=samples)
    kernels = result.kernels()
    assert kernels["QLinearConv"] == judge.operators(model)["Conv"]
    assert kernels["QuantizeLinear"] == 1
    assert result.error(*samples) < 0.08


@pytest.mark.parametrize("opset", [13, 19, 21])
@pytest.mark.parametrize(
    "between",
    [
        "AveragePool<kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1>(a)",
        "AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], count_include_pad = 1>(a)",
        "LeakyRelu<alpha = 0.2>(a)",
        'Resize(a, "", twice)',
        "Transpose<perm = [0, 1, 3, 2]>(a)",
        "Add(a, a)",
    ],
)
def test_codes_pass_from_one_convolution_to_the_next(between, opset, tmp_path):
    text = f"""g (float[N,4,8,8] x) => (float[N,4,H,W] y) <float[4] twice = {{1, 1, 2, 2}}> {{
        a = Conv(x, v) b = {between} y = Conv(b, w) }}"""
    model = build(text, {"v": normal(6, 4, 1, 1), "w": normal(4, 6, 2, 2)}, opset)
    result = quantize(tmp_path, model, "--int8-static", samples=_IMAGES)
    assert result.error(*_IMAGES) < 0.05
    kernels = result.kernels()
    assert (kernels["QLinearConv"], kernels["QuantizeLinear"]) == (2, 1)


@pytest.mark.parametrize(
    ("attributes", "fused"),
    [
        ("dilations = [1, 1]", 1),
        ("dilations = [1, 2]", 0),
        ("strides = [1, 5], ceil_mode = 1, count_include_pad = 1", 0),
    ],
)
def test_only_a_plain_average_gets_an_integer_kernel(attributes, fused, tmp_path):
    text = f"""g (float[N,4,8,8] x) => (float[N,4,H,W] y) {{
        a = Conv(x, w)
        b = AveragePool<kernel_shape = [2, 2], {attributes}>(a)
        y = Conv(b, w) }}"""
    model = build(text, {"w": normal(4, 4, 1, 1)}, opset=19)
    result = quantize(tmp_path, model, "--int8-static", samples=_IMAGES)
    assert result.error(*_IMAGES) < 0.05
    assert result.kernels()["QLinearAveragePool"] == fused


def test_a_large_bias_does_not_overflow(tmp_path):
    text = "g (float[N,16] x) => (float[N,8] y) { y = Gemm(x, w, b) }"
    samples = [{"x": normal(4, 16) * 1e-4}]
    weights = {"w": normal(16, 8) * 1e-4, "b": normal(8) * 1e3}
    result = _static(tmp_path, text, weights, samples)
    assert np.abs(result.array("b_quantized")).max() <= 2**30 * 1.001
    assert result.error(*samples) < 1e-5
    assert result.kernels()["QGemm"] == 1


@pytest.mark.parametrize(
    ("node", "shape", "weight_shape"),
    [("Conv<group = 2>", (2, 8, 9, 9), (6, 4, 3, 3)), ("Gemm<transB = 1>", (50, 40), (6, 40))],
)
def test_the_bias_takes_back_the_mean_error(node, shape, weight_shape, tmp_path):
    """One large weight coarsens each channel's codes, and the others all round to zero."""
    weight = np.full(weight_shape, 0.007, np.float32)
    weight.reshape(6, -1)[:, 0] = 1
    means = np.arange(shape[1], dtype=np.float32).reshape(-1, *[1] * (len(shape) - 2)) / shape[1]
    samples = [{"x": 1 + means + 0.01 * normal(*shape)}]
    open_shape = ",".join("ABCD"[: len(shape)])
    text = f"g (float{list(shape)} x) => (float[{open_shape}] y) {{ y = {node}(x, w, b) }}"
    result = _static(tmp_path, text, {"w": weight, "b": np.full(6, 0.01, np.float32)}, samples)
    assert np.count_nonzero(result.array("w_quantized")) == 6
    assert result.error(*samples) < 0.02


def test_a_grouped_transposed_convolution_repeats_its_scales(tmp_path):
    text = "g (float[N,4,8,8] x) => (float[N,6,9,9] y) { y = ConvTranspose<group = 2>(x, w, b) }"
    weight = normal(4, 3, 2, 2) * np.float32([1, 0.1, 0.01])[:, None, None]
    result = _static(tmp_path, text, {"w": weight, "b": normal(6)}, _IMAGES)
    expected = np.abs(weight).max(axis=(0, 2, 3)) / 64
    np.testing.assert_allclose(result.array("w_scale"), expected)
    np.testing.assert_allclose(
        result.array("b_scale"), np.tile(expected, 2) * result.array("x_scale"), rtol=1e-6
    )
    assert result.error(*_IMAGES) < 0.04


def test_a_filter_shared_with_its_transpose_has_one_scale(tmp_path):
    text = "g (float[N,4,8,8] x) => (float[N,4,8,8] y) { h = Conv(x, w) y = ConvTranspose(h, w) }"
    result = _static(tmp_path, text, {"w": normal(6, 4, 2, 2)}, _IMAGES)
    assert result.array("w_scale").shape == ()
    assert result.error(*_IMAGES) < 0.04


def test_a_clip_stays_where_the_codes_would_exceed_it(tmp_path):
    text = """g (float[N,4,8,8] x) => (float[N,2,8,8] y) <float low = {0}, float high = {6}> {
        h = Conv(x, w) y = Clip(h, low, high) }"""
    result = _static(tmp_path, text, {"w": normal(2, 4, 1, 1)}, [{"x": 0 * _IMAGES[0]["x"]}])
    (output,) = judge.session(result.path).run(None, {"x": 100 * _IMAGES[0]["x"]})
    assert output.max() == 6


def test_an_activation_that_is_not_finite_stays_in_float(tmp_path):
    feeds = {"x": normal(4, 16)}
    feeds["x"][0, 0] = np.nan
    result = _static(tmp_path, _PRODUCT, {"w": normal(16, 8)}, [feeds])
    assert result.operators == {"DequantizeLinear": 1, "MatMul": 1}
    assert list(result.notes("activations kept in float")) == ["x"]


@pytest.mark.parametrize(
    ("method", "lowest", "highest"),
    [("minmax", 99.9, 100.1), ("percentile", 3.5, 6), ("entropy", 3, 20)],
)
def test_only_minmax_stretches_to_an_outlier(method, lowest, highest, tmp_path):
    samples = [{"x": np.abs(normal(40000, 16, seed=seed))} for seed in range(3)]
    samples[1]["x"][7] = 100
    flags = ("--calibration-method", method)
    result = _static(tmp_path, _PRODUCT, {"w": normal(16, 8)}, samples, *flags)
    assert result.array("x_zero_point") == 0
    assert lowest < 255 * result.array("x_scale") < highest


@pytest.mark.skipif(command.IS_SANITIZED, reason="it measures memory")
def test_calibration_memory_does_not_grow_with_the_samples(tmp_path):
    sample = {"x": normal(16384, 16)}
    peaks = [
        _static(tmp_path, _PRODUCT, {"w": normal(16, 8)}, [sample] * count).report[
            "peak_memory_bytes"
        ]
        for count in (20, 100)
    ]
    assert peaks[1] - peaks[0] < 30 * sample["x"].nbytes


def test_samples_of_zeros_give_no_range(tmp_path):
    model = build(
        "g (float[N,64] x) => (float[N,48] y) { y = MatMul(x, w) }", {"w": normal(64, 48)}
    )
    result = quantize(tmp_path, model, "--int8-static", samples=[{"x": np.zeros((4, 64), "f")}])
    assert list(result.notes("activations without a calibrated range")) == ["x"]
    assert result.error({"x": normal(9, 64) / 50}) < 0.03
