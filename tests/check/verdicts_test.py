"""Wrong models that once passed, and sound ones that once failed."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.bench import deep_graphs
from tests.check.texts import write
from tests.support.command import BINARY, report, run

STATUS = {"match": 0, "mismatch": 1, "inconclusive": 3}


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@pytest.fixture
def save(tmp_path):
    def write_model(name, graph, opset=20, **weights):
        model = onnx.parser.parse_model(
            f'<ir_version: 9, opset_import: ["": {opset}, "com.microsoft": 1]> {graph}'
        )
        for key, array in weights.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, key))
        onnx.save(model, tmp_path / f"{name}.onnx")
        return tmp_path / f"{name}.onnx"

    return write_model


def verify(a, b, verdict, *options):
    result = json.loads(run("verify", a, b, "--json", *options, status=STATUS[verdict]).stdout)
    assert result["verdict"] == verdict
    return result


LISTENER = """g (float[batch, samples] x) => (float[batch, frames, 16] y) <int64[1] one = {1}> {
    mono = Unsqueeze(x, one)
    keys = Conv<strides = [320]>(mono, filters)
    values = Transpose<perm = [0, 2, 1]>(keys)
    queries = MatMul(values, w)
    scores = MatMul(queries, keys)
    weights = Softmax(scores)
    y = MatMul(weights, values) }"""


def test_a_softmax_behind_a_strided_convolution_gets_several_frames(save):
    filters, w = normal(16, 1, 400) / 20, normal(16, 16)
    right = save("a", LISTENER, filters=filters, w=w)
    wrong = save("b", LISTENER, filters=filters, w=0 * w)
    assert "samples=1792" in verify(right, wrong, "mismatch")["reason"]
    assert verify(right, right, "match")["notes"] == []
    pinned = verify(right, wrong, "match", "--dim", "samples=400")
    assert all("samples=400" in it for it in pinned["samples"])


def test_a_window_behind_large_strides_gets_several_elements(save):
    graph = """g (float[N, 1, H, W] x) => (float[N, 1, ?, ?] y) {
        p = MaxPool<kernel_shape = [1, 1], strides = [128, 128]>(x)
        y = Conv<pads = [1, 1, 1, 1]>(p, w) }"""
    w = normal(1, 1, 3, 3)
    verify(save("a", graph, w=w), save("b", graph, w=w.swapaxes(2, 3)), "mismatch")


def test_a_scan_gets_several_elements(save):
    graph = """g (float[N, L] x) => (float[N, ?] y)
        <int64[1] zero = {0}, int64[1] end = {99999}, int64[1] one = {1}, int64[1] step = {100},
         int64 axis = {1}> {
        s = Slice(x, zero, end, one, step)  y = CumSum<reverse = %d>(s, axis) }"""
    verify(save("a", graph % 0), save("b", graph % 1), "mismatch")


def test_an_old_softmax_gets_several_elements_along_its_default_axis(save):
    graph = """g (float[1, L, 1] x) => (float[1, ?, 1] y)
        <int64[1] zero = {0}, int64[1] end = {99999}, int64[1] one = {1}, int64[1] step = {100}> {
        s = Slice(x, zero, end, one, step)  n = %s(s)  y = Softmax(n) }"""
    verify(save("a", graph % "Identity", 12), save("b", graph % "Neg", 12), "mismatch")


def test_a_note_names_a_node_that_no_sample_could_exercise(save):
    graph = """g (float[1, L] x) => (float[1, ?] y, float[?] z)
        <int64[1] zero = {0}, int64[1] end = {99999}, int64[1] one = {1}, int64[1] step = {100},
         int64[1] seven = {7}> {
        s = Slice(x, zero, end, one, step)  y = Softmax(s)  z = Reshape(x, seven) }"""
    model = save("a", graph)
    assert "had a single element" in "".join(verify(model, model, "match")["notes"])


@pytest.mark.parametrize("row", [0, 1, 2, 29999])
def test_special_tokens_are_fed(save, row):
    graph = "g (int64[B, S] ids) => (float[B, S] y) { y = Gather(table, ids) }"
    table = normal(30000)
    wrong = table.copy()
    wrong[row] += 1
    verify(save("a", graph, table=table), save("b", graph, table=wrong), "mismatch")


def detector(save, name, ending, bias=0):
    graph = f"""g (float[1, 16, 100] x) => (float[1, 84, 100] y)
        <float side = {{640}}, float step = {{2.51}}, float bias = {{{bias}}}> {{
        places = MatMul(box_weight, x)  shares = Sigmoid(places)  boxes = Mul(shares, side)
        products = MatMul(class_weight, x)  logits = Add(products, bias)  scores = Sigmoid(logits)
        both = Concat<axis = 1>(boxes, scores)  {ending} }}"""
    return save(name, graph, box_weight=normal(4, 16) / 4, class_weight=normal(80, 16, seed=1) / 4)


@pytest.mark.parametrize("bias", [0, -5])
def test_scores_are_judged_apart_from_the_boxes_beside_them(save, bias):
    right = detector(save, "a", "y = Identity(both)", bias)
    ending = "codes = QuantizeLinear(both, step)  y = DequantizeLinear(codes, step)"
    result = verify(right, detector(save, "b", ending, bias), "mismatch")
    assert "indices 4 to 83 of axis 1" in result["reason"]
    (output,) = result["outputs"]
    assert output["relative_error"] < 0.02 and output["part_error"] == pytest.approx(1)


@pytest.mark.parametrize("bias", [0, -5, -12])
@pytest.mark.parametrize("flag", ["--fp16", "--bf16", "--int8"])
def test_small_scores_may_be_rounded(save, tmp_path, flag, bias):
    model = detector(save, "a", "y = Identity(both)", bias)
    run("optimize", model, "-o", tmp_path / "out.onnx", flag, "--min-elements", 0, "--verify")


def test_a_channel_that_is_nearly_always_zero_is_no_part(save):
    graph = """g (float[64, 2] x) => (float[64, 2] y)
        <float[2] b = {5, %s}, float[2] s = {100, 1}> {
        a = Add(x, b)  r = Relu(a)  y = Mul(r, s) }"""
    verify(save("a", graph % -1.5), save("b", graph % -1.51), "match")


DECODER = """g (int64[B, S] input_ids, int64[B, T] attention_mask,
    float[B, 2, P, 16] past_key, float[B, 2, P, 16] past_value)
    => (float[B, S, 64] y, float[B, 2, T, 16] present_key, float[B, 2, T, 16] present_value)
    <int64[1] ones = {1}, int64 one = {1}> {
    qkv = Gather(table, input_ids)
    count = ReduceSum(attention_mask, ones)  last = Sub(count, ones)  lengths = Cast<to = 6>(last)
    shape = Shape(attention_mask)  width = Gather(shape, one)  total = Cast<to = 6>(width)
    attended, present_key, present_value = com.microsoft.GroupQueryAttention
        <num_heads = 4, kv_num_heads = 2>(qkv, "", "", past_key, past_value, lengths, total)
    y = MatMul(attended, w) }"""


@pytest.mark.parametrize("uses_own_runtime", [True, False])
def test_rows_that_a_kernel_leaves_undefined_are_left_out(save, uses_own_runtime):
    """Up to ONNX Runtime 1.26, the rows past a sequence's length come from unwritten memory."""
    (library,) = (Path(onnxruntime.__file__).parent / "capi").glob("libonnxruntime.so.*")
    options = [] if uses_own_runtime else ["--runtime-lib", library]
    table, w = normal(32, 128), normal(64, 64)
    model = save("a", DECODER, 14, table=table, w=w)
    verify(model, model, "match", *options)
    verify(model, save("b", DECODER, 14, table=table, w=w * 1.01), "mismatch", *options)


def test_only_what_is_undefined_is_left_out(tmp_path):
    """test.Half copies the first of two floats, and does not write the second."""

    def against(a, b, verdict):
        graph = "g (float[2] x) => (float[2] y) <float[2] c = {%s}> { h = test.Half(x)  y = %s }"
        paths = [
            write(tmp_path / f"{i}.onnxtxt", graph % it, 18, ', "test": 1')
            for i, it in enumerate([a, b])
        ]
        return verify(
            *paths, verdict, "--custom-ops", BINARY.parents[1] / "tests/check/libcustom_op.so"
        )

    half = ("1, 1", "Mul(h, c)")
    assert "undefined" in against(half, ("1, 1", "Mul(x, c)"), "match")["notes"][0]
    against(half, ("2, 1", "Mul(x, c)"), "mismatch")
    against(("1, 1", "Mul(x, c)"), half, "mismatch")


OSCILLATOR = """g (float[1, 4096] x) => (float[1, 4096] y)
    <float eps = {1e-5}, float rate = {%s}, int64 axis = {1}> {
    mean = ReduceMean<axes = [-1]>(x)  centred = Sub(x, mean)  squares = Mul(centred, centred)
    variance = ReduceMean<axes = [-1]>(squares)  shifted = Add(variance, eps)
    deviation = Sqrt(shifted)  pitch = Div(centred, deviation)
    steps = Mul(pitch, rate)  phase = CumSum(steps, axis)  y = Sin(phase) }"""


def test_no_pass_is_blamed_for_what_rounding_does_to_the_original(save, tmp_path):
    model = save("a", OSCILLATOR % 30000, 17)
    result = report("optimize", model, "-o", tmp_path / "out.onnx", "--verify")
    assert result["after"]["operators"]["LayerNormalization"] == 1
    assert result["verification"]["outputs"][0]["relative_error"] > 0.1
    assert "each step was compared" in result["verification"]["notes"][0]


def test_a_small_channel_inside_a_noisy_model_is_no_fault(save):
    """Far below zero, the two spellings of a Gelu differ by all of the little that is left."""
    graph = """g (float[64, 2] x) => (float[64, 2] y)
        <float[2] b = {3, -5}, float[2] s = {1, 0.1}, float rate = {1e7}, float half = {0.5},
         float root = {1.4142135}, float one = {1}> {
        t = Mul(x, s)  a = Add(t, b)  %s  phase = Mul(h, rate)  y = Sin(phase) }"""
    halves = "d = Div(a, root)  e = Erf(d)  p = Mul(a, half)  q = Mul(p, e)  h = Add(p, q)"
    result = verify(save("a", graph % "h = Gelu(a)"), save("b", graph % halves), "match")
    assert "each step was compared" in result["notes"][0]


def test_a_fault_that_rounding_drowns_never_passes(save):
    models = save("a", OSCILLATOR % 30000, 17), save("b", OSCILLATOR % 30100, 17)
    reason = verify(*models, "inconclusive")["reason"]
    assert "rounding alone" in reason and "tensor 'steps' differs" in reason


def test_a_fault_above_the_noise_is_a_mismatch(save):
    verify(save("a", OSCILLATOR % 1, 17), save("b", OSCILLATOR % 1.01, 17), "mismatch")


def test_the_noise_of_a_model_without_float_inputs_is_found(save):
    graph = """g (int64[1, 64] ids) => (float[1, 64, 64] y) <float rate = {1e6}> {
        e = Gather(table, ids)  %s  phase = Mul(p, rate)  y = Sin(phase) }"""
    weights = {"table": normal(100, 64), "u": normal(64, 64, seed=1), "v": normal(64, 64, seed=2)}
    a = save("a", graph % "t = MatMul(e, u)  p = MatMul(t, v)", **weights)
    b = save("b", graph % "uv = MatMul(u, v)  p = MatMul(e, uv)", **weights)
    assert verify(a, b, "match")["outputs"][0]["relative_error"] > 0.1


def rows(save, tmp_path, name):
    """Models that give `x` and `x + noise`, and a sample whose last two positions are padding."""
    graph = f"""g (float[B, S, 10] x, float[B, S, 10] noise, int64[B, S] attention_mask)
        => (float[B, S, 10] {name}) {{ {name} = %s }}"""
    x, noise = normal(2, 22, 10), normal(2, 22, 10, seed=1) / 2
    noise[:, 20:] *= 100
    np.savez(tmp_path / "x.npz", x=x, noise=noise, attention_mask=[np.arange(22) < 20] * 2)
    models = save("a", graph % "Identity(x)"), save("b", graph % "Add(x, noise)")
    options = ["--data", tmp_path / "x.npz", "--tolerance", 100]
    return models, options, np.float64(x[:, :20]), np.float64((x + noise)[:, :20])


def test_logits_are_compared_as_distributions(save, tmp_path):
    models, options, a, b = rows(save, tmp_path, "logits")
    p, q = (np.exp(it) / np.exp(it).sum(-1, keepdims=True) for it in (a, b))
    agreement, divergence = (
        (a.argmax(-1) == b.argmax(-1)).mean(),
        (p * np.log(p / q)).sum(-1).mean(),
    )
    bounds = ["--min-top1", agreement - 0.01, "--max-kl", divergence * 1.01]
    (output,) = verify(*models, "match", *options, *bounds)["outputs"]
    assert output["top1_agreement"] == pytest.approx(agreement) and agreement < 0.9
    assert output["kl_divergence"] == pytest.approx(divergence)
    assert output["row_cosine"] is None
    assert (
        "top-1" in verify(*models, "mismatch", *options, "--min-top1", agreement + 0.01)["reason"]
    )
    assert "KL" in verify(*models, "mismatch", *options, "--max-kl", divergence * 0.99)["reason"]
    assert "none of the" in verify(*models, "inconclusive", *options, "--min-cosine", 0)["reason"]
    assert "between 0 and 1" in run("verify", *models, "--min-top1", 90, status=2).stderr


def test_embeddings_are_compared_row_by_row(save, tmp_path):
    models, options, a, b = rows(save, tmp_path, "token_embeddings")
    least = ((a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)).min()
    (output,) = verify(*models, "match", *options, "--min-cosine", least - 0.01)["outputs"]
    assert (
        output["row_cosine"] == pytest.approx(least)
        and least < np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b) - 0.05
    )
    verify(*models, "mismatch", *options, "--min-cosine", least + 0.01)


def test_a_bound_on_rows_names_the_pass_that_breaks_it(save, tmp_path):
    graph = "g (float[N, 64] x) => (float[N, 64] logits) { logits = MatMul(x, w) }"
    job = ["optimize", save("a", graph, w=normal(64, 64)), "-o", tmp_path / "out.onnx", "--int4"]
    job += ["--min-elements", 0, "--max-kl", 1e-4]
    assert "without --verify" in run(*job, status=2).stderr
    assert "pass 'quantize-blocks' is the first" in run(*job, "--verify", status=1).stderr


@pytest.fixture
def amplifier(save):
    """Each layer multiplies a small error by about 1.5."""
    body = " ".join(
        f"p{i} = MatMul(x{i}, w{i})  s{i} = Add(p{i}, b{i})  x{i + 1} = Tanh(s{i})"
        for i in range(20)
    )
    weights = {f"w{i}": normal(64, 64, seed=i) / 2 for i in range(20)}
    weights |= {f"b{i}": normal(64, seed=100 + i) / 8 for i in range(20)}
    return save("a", f"g (float[B, S, 64] x0) => (float[B, S, 64] x20) {{ {body} }}", **weights)


@pytest.mark.parametrize("flags", ["--int8", "--int4", "--int4 --target ort-cpu", "--int8 --fp16"])
def test_sound_quantization_passes_on_made_up_inputs(amplifier, tmp_path, flags):
    output = tmp_path / "out.onnx"
    job = ["optimize", amplifier, "-o", output, *flags.split(), "--min-elements", 0, "--verify"]
    result = report(*job)["verification"]
    assert result["outputs"][0]["relative_error"] > result["tolerance"]
    assert "each step was judged" in result["notes"][0]
    # Real inputs, or a bound of the user's own, judge the whole.
    np.savez(tmp_path / "x.npz", x0=normal(2, 8, 64))
    verify(amplifier, output, "mismatch", "--data", tmp_path / "x.npz")
    verify(amplifier, output, "mismatch", "--tolerance", result["tolerance"])


@pytest.mark.parametrize(
    ("weight", "spoil", "tensor"),
    [("w9", np.transpose, "p9"), ("w9", lambda it: it * 1.5, "p9"), ("b9", np.zeros_like, "s9")],
    ids=["transposed", "scaled", "dropped-bias"],
)
def test_a_wrong_step_of_a_quantized_model_is_named(amplifier, tmp_path, weight, spoil, tensor):
    """The bias is 3% of its sum, far less than quantization is allowed."""
    model = onnx.load(amplifier)
    (stored,) = (it for it in model.graph.initializer if it.name == weight)
    stored.CopyFrom(onnx.numpy_helper.from_array(spoil(onnx.numpy_helper.to_array(stored)), weight))
    onnx.save(model, tmp_path / "b.onnx")
    run("convert", tmp_path / "b.onnx", "-o", tmp_path / "b.onnx", "--int8", "--min-elements", 0)
    assert (
        f"tensor '{tensor}' differs" in verify(amplifier, tmp_path / "b.onnx", "mismatch")["reason"]
    )


def test_a_wrong_step_is_found_though_the_outputs_hide_it(save, tmp_path):
    graph = """g (float[N, 64] x) => (float[N, 64] y) <float little = {0.01}> {
        p = MatMul(x, w)  s = Mul(p, little)  y = Add(x, s) }"""
    w = normal(64, 64) / 8
    right = save("a", graph, w=w)
    run("convert", save("b", graph, w=w.T), "-o", tmp_path / "b.onnx", "--int8")
    result = verify(right, tmp_path / "b.onnx", "mismatch")
    assert "tensor 'p' differs" in result["reason"]
    assert result["outputs"][0]["relative_error"] < 0.02


@pytest.mark.parametrize(
    "flags", ["--int4", "--int4 --target ort-cpu", "--weight-bits 8", "--int8"]
)
def test_quantized_weights_with_a_wrong_scale_are_found(save, tmp_path, flags):
    graph = "g (float[N, 64] x) => (float[N, 256] y) { y = MatMul(x, w) }"
    right = save("a", graph, w=normal(64, 256))
    for factor, verdict in (1, "match"), (1.2, "mismatch"):
        wrong = save("b", graph, w=normal(64, 256) * np.float32(factor))
        run("convert", wrong, "-o", tmp_path / "q.onnx", *flags.split())
        verify(right, tmp_path / "q.onnx", verdict)


def test_a_step_in_8_bits_is_not_excused_by_another_in_4(save, tmp_path):
    graph = "g (float[N, 64] x) => (float[N, 64] y) { p = MatMul(x, u) y = MatMul(p, w) }"
    u, w = normal(64, 64), normal(64, 64, seed=1)
    right = save("a", graph, u=u, w=w)
    for noise, verdict in (0, "match"), (0.25, "mismatch"):
        other = save("b", graph, u=u, w=w + noise * normal(64, 64, seed=2))
        run("convert", other, "-o", tmp_path / "q.onnx", "--int4", "--exclude", "^w$")
        run("convert", tmp_path / "q.onnx", "-o", tmp_path / "q.onnx", "--weight-bits", 8)
        verify(right, tmp_path / "q.onnx", verdict)
        verify(tmp_path / "q.onnx", right, verdict)


def test_notes_name_the_branch_and_the_weight_that_no_sample_reached(save):
    graph = """g (float[N, 4] x) => (float[N, 4] y) <float limit = {%s}> {
        top = ReduceMax<keepdims = 0>(x)  is_large = Greater(top, limit)
        y = If(is_large) <then_branch = t () => (float[N, 4] a) { a = MatMul(x, rare) },
                          else_branch = e () => (float[N, 4] b) { b = MatMul(x, usual) }> }"""
    weights = {"rare": normal(4, 4), "usual": normal(4, 4, seed=1)}
    model = save("a", graph % 1000, **weights)
    assert verify(model, model, "match")["notes"] == [
        "no sample took the then_branch of If node with output 'y'",
        "no sample reached weight 'rare'",
    ]
    model = save("a", graph % 0.5, **weights)
    assert verify(model, model, "match")["notes"] == []


def test_a_note_names_the_experts_that_no_token_chose(tmp_path):
    for count, notes in (2, 0), (200, 1):
        onnx.save(deep_graphs.experts(count), tmp_path / "m.onnx")
        result = verify(tmp_path / "m.onnx", tmp_path / "m.onnx", "match")
        assert ["more of the weights" in it for it in result["notes"]] == [True] * notes


def test_low_scores_without_a_mask_leave_nothing_undefined(save):
    graph = """g (float[N, 8] x) => (float[N, 8] y) <float low = {-9000}, float f = {%s}> {
        s = Add(x, low)  p = Softmax(s)  y = Mul(p, f) }"""
    verify(save("a", graph % 1), save("b", graph % 2), "mismatch")
