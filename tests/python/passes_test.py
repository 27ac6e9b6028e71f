"""Graphs, passes and patterns from Python."""

import pickle

import numpy as np
import onnx
import onnxmill
import pytest
from onnxmill import Pass, Pattern, Tensor

from tests.support import judge

W = np.arange(24, dtype="f").reshape(4, 6)


def parse(text, opset=18):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> {text}')


def run(model, **feeds):
    return judge.session(model.to_proto().SerializeToString()).run(None, feeds)


def test_a_model_is_built_from_nothing():
    model = onnxmill.create(18)
    graph = model.graph
    x = graph.add_input("x", np.float32, ["N", 4])
    product = graph.add("MatMul", x, graph.add_weight("w", W))
    halves = graph.add_node("Split", product, outputs=2, axis=1, num_outputs=2)
    graph.add_output("y", graph.add("Sub", *halves.outputs), "float32", ["N", 3])
    assert [it.op for it in graph.nodes] == ["MatMul", "Split", "Sub"]
    assert product.users == [halves] and halves.attributes == {"axis": 1, "num_outputs": 2}
    assert graph.shape_of(graph.outputs[0]) == (graph.shape_of(x)[0], 3)
    assert list(model.weights) == ["w"]
    np.testing.assert_array_equal(run(model, x=np.eye(4, dtype="f"))[0], W[:, :3] - W[:, 3:])


def test_shapes_are_symbolic_and_follow_edits():
    text = "g (float[B,S,4] x, float[B] z) => (float[?,?] y) { y = Flatten<axis=2> (x) }"
    graph = onnxmill.load(parse(text)).graph
    (node,), (x, z) = graph.nodes, graph.inputs
    b, s, _ = graph.shape_of(x)
    assert graph.shape_of(node.output()) == (b * s, 4) and str(b) == "B"
    assert graph.shape_of(z) != (b,)
    graph.set_attribute(node, "axis", 1)
    assert graph.shape_of(node.output()) == (b, 4 * s)
    graph.set_input(node, 0, graph.add("Cast", x, to=10))
    assert graph.dtype_of(node.output()) == "float16"


def test_asking_about_a_malformed_node_is_safe():
    graph = onnxmill.create(23).graph
    x = graph.add_input("x", "float32", [2, "N"])
    names = {it.name for it in onnx.defs.get_all_schemas() if not it.domain}
    names |= {f"com.microsoft.{it}" for it in ("Attention", "MatMulNBits", "GroupQueryAttention")}
    shapes = [graph.shape_of(graph.add(op, *[x] * n)) for op in sorted(names) for n in range(4)]
    assert graph.shape_of(x) in shapes


def test_renaming_and_removing():
    text = """g (float[2] x, float[2] z) => (float[2] y, float[2] w) {
      y = Neg (x)  t = Abs (z)  w = Exp (t)
    }"""
    model = onnxmill.load(parse(text))
    graph = model.graph
    neg, abs_, _ = graph.nodes
    with pytest.raises(onnxmill.UsageError, match="results are used"):
        graph.remove(abs_)
    with pytest.raises(onnxmill.UsageError, match="not an unused input"):
        graph.remove_input(graph.inputs[1])
    graph.remove_output(graph.outputs[1])
    graph.remove_input(graph.inputs[1])
    graph.remove(graph.add("Relu", neg.output()).producer)
    graph.rename(graph.inputs[0], "image")
    graph.rename(neg, "negate")
    assert abs_.is_removed and [it.name for it in model.to_proto().graph.node] == ["negate"]
    assert run(model, image=np.ones(2, "f"))[0].tolist() == [-1, -1]
    graph.rename(neg.output(), "image")
    with pytest.raises(onnxmill.ModelError, match="'image' is defined twice"):
        model.to_proto()


def test_recipes():
    tensor = Tensor(W)
    made = Tensor.concatenate([tensor.transpose([1, 0]).slice(0, 1, 5), W.T[:1]], -2)
    expected = np.concatenate([W.T[1:5], W.T[:1]]).reshape(2, 10).astype(np.float16)
    np.testing.assert_array_equal(
        made.reshape([2, 10]).astype("float16").numpy(), expected, strict=True
    )
    for wrong in (
        lambda: tensor.transpose([0, 0]),
        lambda: tensor.slice(2, 0, 1),
        lambda: tensor.slice(0, 0, 5),
        lambda: tensor.reshape([5]),
        lambda: tensor.astype("int8"),
        lambda: Tensor.concatenate([tensor, W.T], 0),
    ):
        with pytest.raises(onnxmill.UsageError):
            wrong()


def test_a_chain_of_recipes_has_a_limit():
    row = joined = Tensor(W[:1])
    for _ in range(1000):
        joined = Tensor.concatenate([joined, row], 0)
    np.testing.assert_array_equal(joined.numpy(), W[[0] * 1001])
    with pytest.raises(onnxmill.UsageError, match="at most 1000 steps"):
        Tensor.concatenate([joined, row], 0)


def test_a_tensor_is_not_changed_by_its_array():
    array = np.ones(1000, "f")
    tensor = Tensor(array)
    array[:] = 2
    assert tensor.numpy().max() == 1


BRANCHES = """g (bool c, float[2] x) => (float[2] y) {
  y = If (c) <then_branch = t () => (float[2] p) { p = LeakyRelu<alpha=0.0> (x) },
              else_branch = e () => (float[2] q) { q = LeakyRelu<alpha=0.5> (x) }>
}"""


def test_a_pass_finds_subgraphs_asks_the_target_and_writes_notes():
    def plain_relu(graph):
        for node in graph.nodes:
            for subgraph in graph.subgraphs(node).values():
                plain_relu(subgraph)
            if node.attributes.get("alpha") == 0 and graph.target_has("Relu"):
                assert not graph.target_has("Gelu")
                graph.replace(node.output(), graph.add("Relu", node.input(0)))
                graph.note(f"one for {graph.target}")

    own = [Pass("plain-relu", plain_relu)]
    result = onnxmill.optimize(parse(BRANCHES), own_passes=own, target="ort-cpu", verify=True)
    assert result.report["after"]["operators"] == {"If": 1, "LeakyRelu": 1, "Relu": 1}
    assert "plain-relu: one for ort-cpu" in str(result.report)


@pytest.mark.parametrize("repeats", [False, True])
def test_a_pattern_that_repeats_sees_what_folding_found(repeats):
    def square(node, patch):
        exponent = node.input(1).weight
        if exponent is None:
            return patch.decline("the exponent is computed")
        patch.replace(node.output(), patch.add("Mul", node.input(0), node.input(0)))

    text = """g (float[2] x) => (float[2] y) <float one = {1}> {
      two = Add (one, one)  y = Pow (x, two)
    }"""
    own = [Pattern("square", "Pow", square, repeats=repeats)]
    report = onnxmill.optimize(parse(text), own_passes=own, verify=True).report
    assert list(report["after"]["operators"]) == ["Mul" if repeats else "Pow"]
    reasons = [it["text"] for it in report["notes"] if it["topic"] == "square declined"]
    assert reasons == ([] if repeats else ["the exponent is computed"])


def test_a_patch_that_changes_nothing_leaves_a_note():
    own = [Pattern("idle", "Relu", lambda node, patch: patch.replace(node.output(), node.output()))]
    model = parse("g (float[2] x) => (float[2] y) { y = Relu (x) }")
    notes = onnxmill.optimize(model, own_passes=own).report["notes"]
    (reason,) = [it["text"] for it in notes if it["topic"] == "idle declined"]
    assert "would change nothing" in reason


def test_a_pattern_adds_a_node_with_two_outputs():
    def by_top_k(node, patch):
        values, _ = patch.add_node("TopK", node.input(0), patch.constant([1]), outputs=2)
        patch.replace(node.output(), values)

    model = parse("g (float[5] x) => (float[1] y) { y = ReduceMax (x) }")
    result = onnxmill.convert(
        model, own_passes=[Pattern("top", "ReduceMax", by_top_k)], verify=True
    )
    assert result.report["after"]["operators"] == {"TopK": 1}


def test_a_wrong_pass_is_blamed_or_rolled_back(tmp_path):
    def wrong(graph):
        for subgraph in graph.subgraphs(graph.nodes[0]).values():
            subgraph.set_attribute(subgraph.nodes[0], "alpha", 0.9)

    job = {"dst": tmp_path / "m.onnx", "own_passes": [Pass("steeper", wrong)]}
    with pytest.raises(onnxmill.VerificationError, match="steeper"):
        onnxmill.optimize(parse(BRANCHES), verify=True, **job)
    with pytest.warns(UserWarning, match="steeper"):
        assert onnxmill.optimize(parse(BRANCHES), verify="rollback", **job).report["rolled_back"]


@pytest.mark.parametrize("verify", [False, "rollback"])
@pytest.mark.parametrize(
    "own", [Pass("p", lambda g: 1 / 0), Pattern("p", "If", lambda n, p: 1 / 0)]
)
def test_an_exception_reaches_the_caller_and_nothing_is_written(own, verify, tmp_path):
    with pytest.raises(ZeroDivisionError):
        onnxmill.optimize(parse(BRANCHES), tmp_path / "m.onnx", own_passes=[own], verify=verify)
    assert not list(tmp_path.iterdir())


def test_handles_expire_and_stay_with_their_model():
    kept = []
    onnxmill.convert(parse(BRANCHES), own_passes=[Pass("keep", lambda it: kept.extend(it.nodes))])
    with pytest.raises(onnxmill.UsageError, match="valid only during"):
        _ = kept[0].op
    x = onnxmill.load(parse(BRANCHES)).graph.inputs[1]
    assert x.name == "x"
    with pytest.raises(onnxmill.UsageError, match="another model"):
        onnxmill.create(18).graph.add("Neg", x)


def test_an_edited_model_does_not_travel_as_its_file(tmp_path):
    model = onnxmill.convert(parse(BRANCHES), tmp_path / "m.onnx")
    assert model.graph.nodes and pickle.loads(pickle.dumps(model)).graph.nodes
    model.graph.rename(model.graph.inputs[0], "flag")
    with pytest.raises(TypeError):
        pickle.dumps(model)


def test_diff_and_profile():
    model = parse(BRANCHES)
    assert onnxmill.diff(model, model)["same"]
    assert not onnxmill.diff(model, parse(BRANCHES.replace("0.5", "0.6")))["same"]
    assert len(onnxmill.profile(model, model)["models"]) == 2


def test_errors_name_keywords(tmp_path):
    with pytest.raises(onnxmill.UsageError, match="`int8_static` needs .* `calibration`$"):
        onnxmill.optimize(parse(BRANCHES), int8_static=True)
    with pytest.raises(onnxmill.UsageError, match="`target`: 'a --fp16' is not"):
        onnxmill.optimize(parse(BRANCHES), target="a --fp16")
    with pytest.raises(onnxmill.ModelError, match="/--fp16"):
        onnxmill.optimize(tmp_path / "--fp16")


@pytest.mark.parametrize(
    ("build", "doubt"),
    [
        (lambda patch, x: patch.add("Mul", x, patch.constant(-1.0)), None),
        (lambda patch, x: patch.add("LeakyRelu", x, alpha=0), None),
        (lambda patch, x: patch.add("Mul", x, patch.constant(np.float64(-1))), "mixes float and"),
        (lambda patch, x: patch.add("Gelu", x), "is no operator of opset 18"),
        (lambda patch, x: patch.add("Elu", x, alfa=1.0), "unknown attribute 'alfa'"),
    ],
)
def test_slips_in_new_nodes_are_pointed_out(build, doubt):
    own = Pattern(
        "p", "Neg", lambda it, patch: patch.replace(it.output(), build(patch, it.input(0)))
    )
    result = onnxmill.convert(
        parse("g (float[2] x) => (float[2] y) { y = Neg (x) }"), own_passes=[own]
    )
    doubts = [it["text"] for it in result.report["notes"] if it["topic"] == "p"]
    if doubt:
        assert doubt in doubts[0]
    else:
        assert doubts == [] and len(run(result, x=np.ones(2, "f"))) == 1


def test_a_refused_edit_changes_nothing():
    model = onnxmill.load(parse(BRANCHES))
    graph = model.graph
    removed = graph.add("Neg", graph.inputs[1])
    graph.remove(removed.producer)
    for edit in (
        lambda: graph.add_subgraph(graph.nodes[0], "then_branch"),
        lambda: graph.add_input("", "float32", []),
        lambda: graph.add_weight("", W),
        lambda: graph.add("", graph.inputs[1]),
        lambda: graph.add("Neg", removed),
    ):
        with pytest.raises(onnxmill.UsageError):
            edit()
    assert onnxmill.diff(parse(BRANCHES), model)["same"]
