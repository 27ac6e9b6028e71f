"""The files of train-artifacts, and what it refuses."""

import json

import numpy as np
import onnx
import pytest

from tests.support import command, judge
from tests.training import support

FILES = ["checkpoint", "eval_model.onnx", "optimizer_model.onnx", "training_model.onnx"]


def names(values):
    return [it.name for it in values]


def listing(folder):
    return sorted(it.name for it in (folder / "out").iterdir())


def test_the_interfaces_are_those_that_the_runtime_expects(tmp_path):
    flags = ["--requires-grad", "w", "--requires-grad", "b2", "--frozen", "w1", "--portable"]
    done = support.generate(
        support.model(support.MLP), tmp_path, *flags, "--extra-output", "hidden", "--json"
    )
    report = json.loads(done.stdout)
    assert (report["trained"], report["frozen"]) == (["w2", "b2"], ["w1", "b1"])
    training, evaluation, portable = (
        onnx.load(tmp_path / f"out/{it}_model.onnx").graph
        for it in ("training", "eval", "gradient")
    )
    inputs = ["x", "target", "w1", "b1", "w2", "b2"]
    buffers = ["w2_grad.accumulation.buffer", "b2_grad.accumulation.buffer"]
    assert names(training.input) == [*inputs, *buffers, "lazy_reset_grad"]
    assert names(training.output) == [
        "loss",
        "hidden",
        "w2_grad.accumulation.out",
        "b2_grad.accumulation.out",
    ]
    assert (names(evaluation.input), names(evaluation.output)) == (inputs, ["loss", "hidden"])
    assert names(portable.input) == ["x", "target", "w2", "b2"]
    assert names(portable.output) == ["loss", "w2_grad", "b2_grad"]
    assert all(len(it.dims) < 2 for it in [*training.initializer, *evaluation.initializer])


def test_prefix_layout_and_dry_run(tmp_path):
    proto = support.model(support.MLP)
    flags = ["--prefix", "a_", "--nominal-checkpoint", "--external-data", "always", "--json"]
    planned = json.loads(support.generate(proto, tmp_path, *flags, "--dry-run").stdout)["files"]
    assert not (tmp_path / "out").exists()
    assert json.loads(support.generate(proto, tmp_path, *flags).stdout)["files"] == planned
    assert listing(tmp_path) == sorted(
        f"a_{it}" for it in [*FILES, "checkpoint.data", "nominal_checkpoint"]
    )


def test_a_new_set_replaces_an_old_one_and_its_data(tmp_path):
    proto = support.model(support.MLP)
    for layout in ("always", "always", "auto"):
        support.generate(proto, tmp_path, "--external-data", layout)
    assert listing(tmp_path) == FILES


def test_a_failure_leaves_the_old_set(tmp_path):
    proto = support.model(support.MLP)
    support.generate(proto, tmp_path, "--requires-grad", "w1")
    before = {it: (tmp_path / "out" / it).read_bytes() for it in FILES[:3]}
    (tmp_path / "out/training_model.onnx").unlink()
    (tmp_path / "out/training_model.onnx").mkdir()
    support.generate(proto, tmp_path, "--optimizer", "sgd", status=2)
    assert {it: (tmp_path / "out" / it).read_bytes() for it in FILES[:3]} == before
    assert listing(tmp_path) == FILES


@pytest.mark.parametrize(
    ("name", "data"), [("eval_model.onnx", "d"), ("m.onnx", "checkpoint.data")]
)
def test_the_input_is_never_replaced(name, data, tmp_path):
    onnx.save(
        support.model(support.MLP),
        tmp_path / name,
        save_as_external_data=True,
        location=data,
        size_threshold=0,
    )
    before = {it: it.read_bytes() for it in tmp_path.iterdir()}
    flags = ["--requires-grad", ".*", "--loss", "mse", "--external-data", "always"]
    command.run("train-artifacts", tmp_path / name, "-o", tmp_path, *flags, status=2)
    assert {it: it.read_bytes() for it in tmp_path.iterdir()} == before


@pytest.mark.parametrize("opset", [9, 13, 23])
def test_any_opset_comes_out_as_one_that_the_runtime_reads(opset, tmp_path):
    support.generate(support.model(support.MLP, opset), tmp_path)
    for name in FILES[1:]:
        result = onnx.load(tmp_path / "out" / name)
        assert result.ir_version <= 10 and 18 <= result.opset_import[0].version <= 21


def test_constants_and_weights_out_of_reach_are_not_trained(tmp_path):
    text = """g (float[N,3] x) => (float[N,3] y, float[N,3] z)
        <float[3] w, float[3] head, float eps = {0.5}, float[1] scale = {2}, float[1] bias = {1}> {
      a = Mul (x, w)  b = Add (a, eps)  c = Mul (b, scale)  y = Add (c, bias)  z = Mul (y, head)
    }"""
    done = support.generate(support.model(text), tmp_path, "--json")
    report = json.loads(done.stdout)
    assert (sorted(report["trained"]), report["frozen"]) == (["bias", "w"], ["head"])
    assert "'head': no gradient reaches it" in done.stderr and "first output, 'y'" in done.stderr
    named = support.generate(
        support.model(text), tmp_path, "--requires-grad", "eps|head", "--loss-input", "z", "--json"
    )
    assert sorted(json.loads(named.stdout)["trained"]) == ["eps", "head"]


def test_what_an_exporter_did_to_the_parameters_is_told(tmp_path):
    proto = support.model("""g (int64[N] ids) => (float[N,5] y)
        <float[5,3] "e.weight", float[3] "n1.bias", float[3] mean, float[3,5] val_6> {
      a = Gather ("e.weight", ids)  b = Add (a, "n1.bias")  c = Add (b, "n1.bias")
      d = Sub (c, mean)  y = MatMul (d, val_6)
    }""")

    def record(*modules):
        for node, module in zip(proto.graph.node, modules, strict=True):
            scopes = {"pkg.torch.onnx.name_scopes": f"['', '{module}', 'call']"}
            onnx.helper.set_metadata_props(node, scopes)

    record("e", "n1", "n1", "", "head")
    done = support.generate(proto, tmp_path, "--requires-grad", "(weight|bias)$", "--json")
    assert set(json.loads(done.stdout)["trained"]) == {"e.weight", "n1.bias", "val_6"}
    assert done.stderr == ""

    record("e", "n1", "n2", "", "head")
    proto.graph.initializer[3].raw_data = support.weights(proto)["e.weight"].T.tobytes()
    warnings = support.generate(proto, tmp_path).stderr
    assert "'n1.bias': it also stands for 'n2'" in warnings
    assert "'val_6': it is a transposed copy of 'e.weight'" in warnings
    assert "'mean': it is trained, but" in warnings


def test_equal_weights_stay_apart_and_taken_names_are_freed(tmp_path):
    text = """g (float[N,2] x) => (float[N,2] y) <float[2] a = {1, 1}, float[2] b = {1, 1}> {
      loss = Mul (x, a)  a_grad = Tanh (loss)  target = Mul (a_grad, b)  y = Neg (target)
    }"""
    support.generate(support.model(text), tmp_path, "--portable")
    onnx.checker.check_model(tmp_path / "out/gradient_model.onnx", full_check=True)
    ones = np.ones(2, "f")
    feeds = {"x": ones[None], "target": 0 * ones[None], "a": ones, "b": ones}
    _, a, b = judge.session(tmp_path / "out/gradient_model.onnx").run(None, feeds)
    t = np.tanh(1)
    np.testing.assert_allclose([a[0], b[0]], [t * (1 - t * t), t * t], rtol=1e-5)


def test_the_eval_model_neither_drops_out_nor_takes_batch_statistics(tmp_path):
    text = """g (float[N,2] x) => (float[N,2] y)
        <float[2] s, float[2] b, float[2] m, float[2] pos, float ratio = {0.5}, bool on = {1}> {
      n, m2, v2 = BatchNormalization <training_mode = 1> (x, s, b, m, pos)
      y = Dropout (n, ratio, on)
    }"""
    proto = support.model(text)
    support.generate(proto, tmp_path, "--extra-output", "y")
    w, x = support.weights(proto), np.array([[1, 2], [4, 8]], "f")
    del w["ratio"], w["on"]
    _, y = judge.session(tmp_path / "out/eval_model.onnx").run(None, w | {"x": x, "target": x})
    np.testing.assert_allclose(
        y, (x - w["m"]) / np.sqrt(w["pos"] + 1e-5) * w["s"] + w["b"], rtol=1e-5
    )


BEFORE_ATAN = """g (float[N,3] x) => (float[N,3] y) <float[3] w, float[3] v> {
  a = Mul (x, w)  b = Atan (a)  y = Mul (b, v)
}"""
IN_BRANCH = """g (bool c) => (float[3] y) <float[3] w> {
  y = If (c) <then_branch = t () => (float[3] a) { a = Neg (w) },
              else_branch = e () => (float[3] b) { b = Abs (w) }>
}"""
SPARSE_WINDOWS = """g (float[1,1,N] x) => (float[1,1,M] y) <float[1,1,2] w> {
  y = Conv<strides=[4], auto_pad="SAME_UPPER"> (x, w)
}"""
HALF = "g (float16[2] x) => (float16[2] y) <float16[2] w = {1, 2}> { y = Mul (x, w) }"


@pytest.mark.parametrize(
    ("text", "flags", "status", "message"),
    [
        (BEFORE_ATAN, [], 3, "no gradient rule for Atan"),
        (BEFORE_ATAN, ["--requires-grad", "v"], 0, ""),
        (IN_BRANCH, [], 3, "no gradient rule for If"),
        (SPARSE_WINDOWS, [], 3, "give it pads"),
        (SPARSE_WINDOWS.replace("[4]", "[3]"), [], 0, ""),
        (HALF, [], 3, "convert --fp32"),
        (support.MLP, ["--requires-grad", "w3"], 3, "'w3' matches no float initializer"),
        (support.MLP, ["--frozen", "."], 3, "matches every weight"),
        (support.MLP, ["--loss-input", "hiden"], 3, "'hiden'"),
        (
            support.MLP,
            ["--loss-input", "hidden", "--requires-grad", "w2"],
            3,
            "no gradient reaches",
        ),
        (support.MLP.replace("x", "target"), [], 3, "needs the name 'target'"),
        (support.MLP.replace("x", "x_grad"), [], 3, "take 'x_grad' for a gradient"),
        (support.MLP, ["--loss", "hinge"], 2, "not one of"),
        (support.MLP, ["--prefix", "a/"], 2, "slash"),
    ],
)
def test_refusals(text, flags, status, message, tmp_path):
    assert message in support.generate(support.model(text), tmp_path, *flags, status=status).stderr
    assert (tmp_path / "out").exists() == (status == 0)
