"""--target qnn and --activation-bits, judged on the CPU. tests/runtimes has Qualcomm's backend."""

import numpy as np
import onnx
import pytest

from tests.support import cases, command, exports, judge

RNG = np.random.default_rng(0)


def quantize(source, feeds, folder, *flags):
    np.savez(folder / "sample.npz", **feeds)
    output = folder / "out.onnx"
    flags = ["--int8-static", "--calibration", folder / "sample.npz", *flags]
    report = command.report("optimize", source, "-o", output, *flags)
    onnx.checker.check_model(output, full_check=True)
    error = judge.relative_error(
        judge.session(output).run(None, feeds), judge.session(source).run(None, feeds)
    )
    return onnx.load(output), report, error


def quantize_text(text, feeds, folder, bits=16):
    onnx.save(cases.Case("", text, []).model(), folder / "in.onnx")
    return quantize(folder / "in.onnx", feeds, folder, "--target=qnn", f"--activation-bits={bits}")


def float_operands(model):
    """Those that come from no DequantizeLinear, or go to more than QuantizeLinear."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    floats = {it.name for it in graph.initializer if it.data_type == 1}
    floats |= {
        it.name for it in [*graph.input, *graph.value_info] if it.type.tensor_type.elem_type == 1
    }
    restored = {it.output[0] for it in graph.node if it.op_type == "DequantizeLinear"}
    computing = [it for it in graph.node if not it.op_type.endswith("uantizeLinear")]
    results = {name for it in computing for name in it.output} & {it.name for it in graph.output}
    return results | {name for it in computing for name in it.input if name in floats - restored}


@pytest.mark.parametrize(("bits", "tolerance"), [(16, 0.03), (8, 0.25)])
@pytest.mark.parametrize("name", ["bert", "gpt2", "llama", "resnet", "vit"])
def test_every_operator_lies_between_pairs(name, bits, tolerance, tmp_path):
    feeds = exports.feeds(judge.session(exports.path(name)), 2, 8, "right", 3)
    flags = ["--target=qnn", f"--activation-bits={bits}", "--verify", *exports.fixed_shapes(feeds)]
    model, _, error = quantize(exports.path(name), feeds, tmp_path, *flags)
    assert float_operands(model) == set()
    assert error < tolerance


@pytest.mark.parametrize("hidden", ["-1e4", "-3.4e38", "-inf"])
def test_a_mask_is_narrowed(hidden, tmp_path):
    text = f"""g (float[4,6] x, bool[6] keep) => (float[4,6] y) <float low = {{{hidden}}}> {{
      s = Where (keep, x, low)  y = Softmax (s)
    }}"""
    feeds = {"x": RNG.normal(0, 3, (4, 6)).astype("f"), "keep": np.arange(6) < 4}
    model, report, error = quantize_text(text, feeds, tmp_path)
    assert float_operands(model) == set() and error < 1e-3
    assert any(it["topic"] == "masks narrowed" for it in report["notes"])


def test_a_large_factor_is_no_mask(tmp_path):
    text = """g (float[4,6] x) => (float[4,6] y) <float heat = {2e4}> {
      s = Mul (x, heat)  y = Softmax (s)
    }"""
    _, report, error = quantize_text(text, {"x": RNG.normal(0, 1e-4, (4, 6)).astype("f")}, tmp_path)
    assert error < 1e-2
    assert not any(it["topic"] == "masks narrowed" for it in report["notes"])


def test_an_exponent_stays_exact(tmp_path):
    text = "g (float[9] x) => (float[9] y) <float e = {3}> { y = Pow (x, e) }"
    assert quantize_text(text, {"x": np.linspace(-2, 2, 9, dtype="f")}, tmp_path)[2] < 1e-3


@pytest.mark.parametrize(("bits", "sigmoid", "tanh"), [(8, 2**-8, 2**-7), (16, 2**-16, 2**-15)])
def test_the_grids_that_the_processor_fixes(bits, sigmoid, tanh, tmp_path):
    text = "g (float[9] x) => (float[9] s, float[9] t) { s = Sigmoid (x)  t = Tanh (x) }"
    model = quantize_text(text, {"x": np.linspace(-1, 1, 9, dtype="f")}, tmp_path, bits)[0]
    stored = {it.name: onnx.numpy_helper.to_array(it) for it in model.graph.initializer}
    grids = {it.output[0]: [stored[name] for name in it.input[1:]] for it in model.graph.node}
    assert grids["s"] == [sigmoid, 0] and grids["t"] == [tanh, 2 ** (bits - 1)]


def test_a_rectifier_is_absorbed_only_after_an_operator_that_computes(tmp_path):
    text = """g (float[9] x) => (float[9] a, float[9] b) {
      a = Relu (x)  n = Neg (x)  b = Relu (n)
    }"""
    model, _, error = quantize_text(text, {"x": np.linspace(-1, 1, 9, dtype="f")}, tmp_path)
    assert judge.operators(model)["Relu"] == 1 and error < 1e-3


def test_16_bits_are_more_exact_for_any_target(tmp_path):
    source = exports.path("resnet")
    feeds = exports.feeds(judge.session(source), 2, 0, "none", 0)
    narrow = quantize(source, feeds, tmp_path, "--int8-range=full")[2]
    model, _, wide = quantize(source, feeds, tmp_path, "--int8-range=full", "--activation-bits=16")
    assert onnx.TensorProto.UINT16 in {it.data_type for it in model.graph.initializer}
    assert wide < 0.7 * narrow


def test_dynamic_shapes_are_refused_with_the_flags_to_add(tmp_path):
    text = "g (float[batch,4] x, float[?,4] z) => (float[?,4] y) { y = Add (x, z) }"
    onnx.save(cases.Case("", text, []).model(), tmp_path / "in.onnx")
    arguments = ["optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--target", "qnn"]
    assert "add --dim batch=N --input-shape z:N,4," in command.run(*arguments, status=3).stderr
    assert "needs fixed shapes" in command.run("inspect", arguments[1], "--target", "qnn").stdout
    command.run(*arguments, "--dim", "batch=2", "--input-shape", "z:2,4")
    assert command.report("inspect", arguments[3], "--target", "qnn")["obstacles"] == []


@pytest.mark.parametrize("target", ["openvino", "ort-web", "qnn"])
def test_what_remains_in_the_way_is_a_warning(target, tmp_path):
    text = "g (float[2,2] x) => (float y) { [volume] y = Det (x) }"
    onnx.save(cases.Case("", text, []).model(), tmp_path / "in.onnx")
    done = command.run(
        "optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--target", target
    )
    assert f"for {target}, Det node 'volume' stands in the way" in done.stderr


@pytest.mark.parametrize(
    "scores",
    [
        "m = Where (keep, p, low)  s = Div (m, eight)",
        "m = Where (keep, p, low)  s = Mul (m, eighth)",
        "m = Tanh (p)  s = Add (m, bias)",
    ],
)
def test_other_spellings_of_a_mask(scores, tmp_path):
    text = f"""g (float[2,8] x, bool[2,8] keep, float[2,8] bias) => (float[2,8] y)
    <float[8,8] w = random, float low = {{-1e9}}, float eight = {{8}}, float eighth = {{0.125}}> {{
      p = MatMul (x, w)  {scores}  y = Softmax (s)
    }}"""
    keep = np.arange(16).reshape(2, 8) % 3 > 0
    feeds = {"x": RNG.normal(size=(2, 8)).astype("f"), "keep": keep}
    feeds["bias"] = np.where(keep, 0, np.finfo("f").min).astype("f")
    assert quantize_text(text, feeds, tmp_path)[2] < 0.03


@pytest.mark.parametrize("bits", [8, 16])
def test_floats_that_hold_whole_numbers_stay_whole(bits, tmp_path):
    text = """g (int64[1,8] mask) => (int64[1,8] y, bool[1,8] z)
    <int64 axis = {1}, float three = {3}> {
      real = Cast<to=1> (mask)  count = CumSum (real, axis)
      y = Cast<to=7> (count)  z = Equal (count, three)
    }"""
    feeds = {"mask": np.array([[1, 1, 1, 1, 1, 1, 1, 0]])}
    quantize_text(text, feeds, tmp_path, bits)
    y, z = judge.session(tmp_path / "out.onnx").run(None, feeds)
    assert y.tolist() == [[1, 2, 3, 4, 5, 6, 7, 7]] and z.nonzero()[1].tolist() == [2]


def test_a_ruined_model_is_warned_of(tmp_path):
    text = """g (float[2,8] x, bool[2,8] keep) => (float[2,1] y) <float low = {-1e9}> {
      m = Where (keep, x, low)  y = ReduceMax<axes=[1]> (m)
    }"""
    onnx.save(cases.Case("", text, []).model(), tmp_path / "in.onnx")
    np.savez(tmp_path / "s.npz", x=np.ones((2, 8), "f"), keep=np.eye(2, 8, dtype=bool))
    flags = ["--target=qnn", "--int8-static", "--calibration", tmp_path / "s.npz"]
    done = command.run("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", *flags)
    assert "relative error of 1;" in done.stderr and "nothing was quantized" not in done.stdout
