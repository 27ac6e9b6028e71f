"""What holds for every method: one copy of each weight, whatever its uses and values."""

import numpy as np
import onnx
import pytest

from tests.passes.quantize.support import build, normal, quantize, tensors
from tests.support import command, judge

_TOLERANCES = {"--int8": 0.04, "--int8-static": 0.05, "--int4": 0.2, "--weight-bits=8": 0.02}
every_method = pytest.mark.parametrize("method", _TOLERANCES)
every_target = pytest.mark.parametrize("target", ["--target=onnx", "--target=ort-cpu"])

_PRODUCT = "g (float[N,64] x) => (float[N,48] y) { y = MatMul(x, w) }"
_X = {"x": normal(8, 64)}


def _large(model, elements):
    """The types of the tensors that are at least a quarter as large as the weight."""
    found = (it for it in tensors(model) if np.prod(it.dims) >= elements / 4)
    return [onnx.TensorProto.DataType.Name(it.data_type) for it in found]


def _assert_one_quantized_copy(result, weight):
    (stored,) = _large(result.model, weight.size)
    assert "INT" in stored


@every_method
@every_target
@pytest.mark.parametrize("stored_twice", [False, True])
def test_a_tied_embedding_is_stored_once(method, target, stored_twice, tmp_path):
    table = normal(51, 64)
    text = f"""g (int64[N] ids) => (float[N,64] rows, float[N,51] logits) {{
        rows = Gather(table, ids)
        {"" if stored_twice else "head = Transpose(table)"}
        logits = MatMul(rows, head) }}"""
    weights = {"table": table} | ({"head": table.T} if stored_twice else {})
    feeds = {"ids": np.arange(-3, 51)}
    job = "convert" if stored_twice else "optimize"
    result = quantize(tmp_path, build(text, weights), method, target, samples=[feeds], job=job)
    _assert_one_quantized_copy(result, table)
    assert result.error(feeds) < _TOLERANCES[method]


@every_method
@every_target
def test_a_layer_shared_by_branches_and_a_loop_is_stored_once(method, target, tmp_path):
    text = """g (float[N,64] x, bool flag) => (float[N,64] y, float[N,64] z) <int64 two = {2}> {
        h = MatMul(x, w)
        y = If(flag) <
          then_branch = a () => (float[N,64] p) { p = MatMul(h, w) },
          else_branch = b () => (float[N,64] q) { same = Identity(w) q = Gemm(x, same, h) }>
        z = Loop(two, "", x) <
          body = c (int64 i, bool go, float[N,64] s) => (bool on, float[N,64] t) {
            on = Identity(go)
            t = MatMul(s, w) }> }"""
    weight = normal(64, 64) / 8
    samples = [_X | {"flag": np.array(flag)} for flag in (True, False)]
    result = quantize(tmp_path, build(text, {"w": weight}), method, target, samples=samples)
    _assert_one_quantized_copy(result, weight)
    assert result.error(*samples) < _TOLERANCES[method]


@every_method
def test_a_weight_stored_in_float16_is_found_behind_its_cast(method, tmp_path):
    text = "g (float[N,64] x) => (float[N,48] y) { wide = Cast<to = 1>(w) y = MatMul(x, wide) }"
    weight = normal(64, 48).astype(np.float16)
    result = quantize(tmp_path, build(text, {"w": weight}), method, samples=[_X], job="convert")
    _assert_one_quantized_copy(result, weight)
    assert result.error(_X) < _TOLERANCES[method]


@every_method
@every_target
def test_fp16_takes_the_rest(method, target, tmp_path):
    text = """g (int64[N] ids) => (float[N,256] y) {
        x = Gather(table, ids) p = MatMul(x, w) s = Add(p, bias) t = Tanh(s) y = Mul(t, gain) }"""
    weights = {"table": normal(90, 64), "w": normal(64, 256) / 8}
    model = build(text, weights | {"bias": normal(256), "gain": normal(256, seed=1)})
    feeds = {"ids": np.arange(90)}
    result = quantize(tmp_path, model, method, target, "--fp16", samples=[feeds])
    assert result.error(feeds) < _TOLERANCES[method]
    assert len(result.notes("weights quantized")) == 2
    if "int8" not in method:
        assert onnx.TensorProto.FLOAT not in {it.data_type for it in tensors(result.model)}


@every_target
@pytest.mark.parametrize("optimized", [False, True])
def test_fp16_with_a_shared_weight_between_float_kernels(target, optimized, tmp_path):
    text = """g (float[N,64] x) => (float[N,64] y) {
        a = MatMul(x, u) r = Relu(a) b = MatMul(r, w) s = Relu(b)
        c = MatMul(s, w) t = Relu(c) y = MatMul(t, v) }"""
    model = build(text, {name: normal(64, 64, seed=i) / 8 for i, name in enumerate("uvw")})
    result = quantize(tmp_path, model, "--weight-bits", "8", target, "--fp16")
    actual = judge.session(result.model.SerializeToString(), optimized).run(None, _X)
    judge.assert_close(actual, judge.session(model.SerializeToString()).run(None, _X), 0.03)


@every_method
def test_zero_and_denormal_channels_stay_near_zero(method, tmp_path):
    weight = normal(64, 48)
    weight[:, 1], weight[:, 2], weight[:32, 3] = 0, 1e-42, 0
    result = quantize(tmp_path, build(_PRODUCT, {"w": weight}), method, samples=[_X])
    _assert_one_quantized_copy(result, weight)
    assert result.error(_X) < _TOLERANCES[method]
    assert (np.abs(result.array("w_scale")) >= np.finfo(np.float32).tiny).all()


@every_method
@pytest.mark.parametrize("value", [np.nan, -np.inf, np.finfo(np.float32).min])
def test_a_weight_that_is_not_finite_stays(method, value, tmp_path):
    weight = normal(64, 48)
    weight[63, 47] = value
    result = quantize(tmp_path, build(_PRODUCT, {"w": weight}), method, samples=[_X])
    assert np.array_equal(result.array("w"), weight, equal_nan=True)
    assert "not finite" in result.notes("weights kept in float")["w"]["text"]
    assert result.notes("nothing quantized")


@every_method
def test_exclude_takes_node_names_and_the_report_says_so(method, tmp_path):
    text = "g (float[N,64] x) => (float[N,48] y) { h = MatMul(x, v) r = Relu(h) y = MatMul(r, w) }"
    model = build(text, {"v": normal(64, 64), "w": normal(64, 48)})
    model.graph.node[2].name = "/lm_head/MatMul"
    result = quantize(tmp_path, model, method, "--exclude", "lm_head", samples=[_X])
    assert np.array_equal(result.array("w"), normal(64, 48))
    note = result.notes("weights kept in float")["w"]
    assert note["text"] == "float[64,48] of lm_head: --exclude names it"
    assert list(result.notes("weights quantized")) == ["v"]


def test_the_report_gives_the_true_error(tmp_path):
    weight = normal(64, 48)
    result = quantize(tmp_path, build(_PRODUCT, {"w": weight}), "--int8")
    restored = result.array("w_quantized") * result.array("w_scale")
    error = np.linalg.norm(restored - weight) / np.linalg.norm(weight)
    assert result.notes("weights quantized")["w"]["number"] == pytest.approx(error, rel=1e-3)


@pytest.mark.parametrize(("flags", "limit"), [((), 64), (("--int8-range", "full"), 127)])
def test_each_int8_channel_spans_the_range(flags, limit, tmp_path):
    weight = normal(64, 48) * np.logspace(-6, 6, 48, dtype=np.float32)
    result = quantize(tmp_path, build(_PRODUCT, {"w": weight}), "--int8", *flags)
    assert (np.abs(result.array("w_quantized")).max(axis=0) == limit).all()
    assert result.kernels() == {"DynamicQuantizeMatMul": 1}


@every_method
@every_target
def test_a_quantized_model_is_recognized(method, target, tmp_path):
    text = "g (int64[N] ids) => (float[N,48] y) { x = Gather(e, ids) y = MatMul(x, w) }"
    feeds = {"ids": np.arange(9)}
    model = build(text, {"e": normal(900, 64), "w": normal(64, 48)})
    once = quantize(tmp_path, model, method, target, samples=[feeds])
    twice = quantize(tmp_path, once.model, method, target, samples=[feeds])
    assert twice.notes("already quantized") and not twice.notes("weights quantized")
    assert twice.operators == once.operators
    assert twice.report["after"]["bytes"] <= once.report["after"]["bytes"]


@pytest.mark.parametrize("flags", ["--int8", "--int4 --asymmetric", "--int4 --target ort-cpu"])
def test_the_bytes_do_not_depend_on_threads_or_memory(flags, tmp_path):
    text = """g (int64[N] ids) => (float[N,40001] y) {
        x = Gather(table, ids) head = Transpose(table) y = MatMul(x, head) }"""
    source = tmp_path / "in.onnx"
    onnx.save(build(text, {"table": normal(40001, 48)}), source)
    outputs = []
    for limits in ("--threads 1 --max-memory 1MiB", "--threads 3"):
        output = tmp_path / "out.onnx"
        command.run("optimize", source, "-o", output, *flags.split(), *limits.split())
        outputs.append(output.read_bytes())
    assert outputs[0] == outputs[1]
    assert len(outputs[0]) < source.stat().st_size / 3


def test_a_weight_whose_half_precision_scales_would_vanish_stays(tmp_path):
    model = build(_PRODUCT, {"w": normal(64, 48) * 1e-6})
    result = quantize(tmp_path, model, "--weight-bits", "8", "--fp16")
    assert "too small" in result.notes("weights kept in float")["w"]["text"]


@pytest.mark.parametrize("method", ["--int8", "--int4"])
def test_a_quantized_product_adds_the_bias_before_a_gelu(method, tmp_path):
    text = "g (float[1,N,64] x) => (float[1,N,48] y) { p = MatMul(x, w) s = Add(p, b) y = Gelu(s) }"
    model = build(text, {"w": normal(64, 48), "b": normal(48)}, opset=20)
    result = quantize(tmp_path, model, method, "--target=ort-cpu")
    assert result.operators["Gelu"] == 1 and result.operators.total() == 2
    assert result.error({"x": normal(1, 9, 64)}) < 0.2
