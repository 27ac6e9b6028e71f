"""The cases of testdata/passes/precision, which have these directives beside the usual ones:

float    all the nodes, other than casts, that touch float32 afterwards
half     the same for float16
stored   the types of some initializers, as `w=float16`
runtime  `only` if onnx's reference evaluator can't run the model
original `crashes` if it takes ONNX Runtime down at its default settings

Results must agree with the original in ONNX Runtime, at its default settings too, and in true
half-precision arithmetic.
"""

import re
from collections import Counter

import numpy as np
import onnx
import pytest

from tests.passes.precision import support
from tests.support import cases, command, judge

_DIRECTIVE = re.compile(r"^# (float|half|stored|runtime):(.*)$", re.M)


def _run(case, folder):
    """cases.check can't feed a model whose input types changed, nor survive one that crashes."""
    if case.get("interface") != "changes" and "# original: crashes" not in case.text:
        return cases.check(case, folder)
    flags = case.get("args").split()
    result = support.convert(case.model(), folder, *flags, job=case.get("command", "optimize"))
    before, after = judge.operators(case.model()), judge.operators(result)
    cases.check_operators(case.get("expect"), before, after)
    return result


@pytest.mark.parametrize("case", cases.load("precision"), ids=str)
def test_case(case, tmp_path):
    result = _run(case, tmp_path)
    if result is None:
        return
    wanted = {key: text.split() for key, text in _DIRECTIVE.findall(case.text)}
    for key, element in (("float", support.FLOAT), ("half", support.FLOAT16)):
        if key in wanted:
            assert support.operators_in(result, element) == Counter(wanted[key])
    stored = support.weights(result)
    for name, element in (it.split("=") for it in wanted.get("stored", [])):
        assert onnx.TensorProto.DataType.Name(stored[name]).lower() == element

    original = case.model()
    before = judge.session(original.SerializeToString())
    after = judge.session(result.SerializeToString(), optimized=True)
    tolerance = float(case.get("tolerance"))
    for feeds in case.feeds(original):
        expected, typed = before.run(None, feeds), support.typed_for(result, feeds)
        judge.assert_close(after.run(None, typed), expected, tolerance)
        if "runtime" not in wanted:
            judge.assert_close(support.run_in_true_half(result, typed), expected, tolerance)


def test_the_statistics_of_a_norm_keep_their_type(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
    g (float[2,2] x) => (float[2,2] y) <float[2,2] w = {1, 2, 3, 4}, float[2] gain = {1, 2}> {
      p = MatMul (x, w)
      normed, mean = LayerNormalization (p, gain)
      sum = Add (normed, mean)
      y = MatMul (sum, w)
    }""")
    onnx.checker.check_model(support.convert(model, tmp_path, "--bf16"), full_check=True)


def test_a_large_divisor_with_one_tiny_element_keeps_its_type(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
    g (float[2048] x) => (float[2048] y) { q = Div (x, deviation)  y = Tanh (q) }""")
    deviation = np.r_[np.ones(2047), 1e-9].astype("f")
    model.graph.initializer.append(onnx.numpy_helper.from_array(deviation, "deviation"))
    result = support.convert(model, tmp_path, "--fp16")
    assert support.weights(result)["deviation"] == support.FLOAT
    assert not support.run_in_true_half(result, {"x": np.zeros(2048, "f")})[0].any()


@pytest.mark.parametrize(("target", "pools"), [("onnx", 1), ("ort-cuda", 0)])
def test_cuda_gets_bf16_only_where_it_has_a_kernel(target, pools, tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 22]>
    g (float[1,1,4] x) => (float[1,1,3] y) <float[1,1,1] w = {2}> {
      a = Conv (x, w)  b = MaxPool <kernel_shape = [2]> (a)  y = Conv (b, w)
    }""")
    result = support.convert(model, tmp_path, "--bf16", "--target", target)
    converted = support.operators_in(result, onnx.TensorProto.BFLOAT16)
    assert (converted["Conv"], converted["MaxPool"]) == (2, pools)


@pytest.mark.parametrize(
    ("keys", "target", "is_half"), [(200, "onnx", 0), (200, "ort-cuda", 1), (20, "onnx", 1)]
)
def test_attention_over_many_keys_stays_for_the_cpu(keys, target, is_half, tmp_path):
    model = onnx.parser.parse_model(f"""<ir_version: 11, opset_import: ["" : 23]>
    g (float[1,2,4,8] q, float[1,2,{keys},8] k) => (float[1,2,4,8] y) {{
      y = Attention (q, k, k)
    }}""")
    result = support.convert(model, tmp_path, "--fp16", "--target", target)
    assert support.operators_in(result, support.FLOAT16)["Attention"] == is_half


def test_the_phase_of_a_tone_that_fades_in(tmp_path):
    """As Kokoro exports it, with a signal of rank 2, which the newest onnx checker refuses."""
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["" : 20]>
    g (float[1,n] x) => (float[1,11,t] y)
    <int64 step = {5}, int64 length = {20}, int64 zero = {0}, int64 one = {1}> {
      signal = Tanh (x)
      frames = STFT <onesided = 1> (signal, step, window, length)
      bins = Transpose <perm = [0,2,1,3]> (frames)
      real = Gather <axis = 3> (bins, zero)
      imaginary = Gather <axis = 3> (bins, one)
      ratio = Div (imaginary, real)
      angle = Atan (ratio)
      y = MatMul (w, angle)
    }""")
    weights = {"window": np.hanning(21)[:20], "w": np.random.default_rng(0).normal(size=(11, 11))}
    for name, values in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(values.astype("f"), name))
    source, output = tmp_path / "in.onnx", tmp_path / "out.onnx"
    onnx.save(model, source)
    command.run("optimize", source, "-o", output, "--fp16")
    assert support.weights(onnx.load(output))["w"] == support.FLOAT16
    time = np.arange(48000) * 2 * np.pi / 24000
    tone = 0.02 * np.sin(110.3 * time) + 0.01 * np.sin(223.1 * time)
    x = tone * np.minimum(1, np.geomspace(1e-7, 1e3, len(time)))
    judge.assert_same_results(source, output, [{"x": x.astype("f")[None]}], 1e-3)
