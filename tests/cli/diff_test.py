import json

import numpy as np
import onnx
import pytest

from tests.support import command, exports

HEAD = '<ir_version: 10, opset_import: ["" : 18]> g (float[N,2] x, float[N,2] z) => (float[N,2] y) '
WEIGHTS = "<float[2] w = {3, 4}, float[2] v = {1, 2}>"
BODY = "a = Mul (x, w)  b = LeakyRelu<alpha=0.5> (a)  c = Sub (b, z)  d = Tanh (c)  y = Add (d, v)"


def diff(a, b, *flags):
    done = command.run("diff", a, b, "--json", *flags, status=None)
    found = json.loads(done.stdout)
    assert done.returncode == (0 if found["same"] else 1), done.stderr
    return found


def diff_of_texts(folder, a, b):
    for name, text in (("a", a), ("b", b)):
        (folder / f"{name}.onnxtxt").write_text(text)
    return diff(folder / "a.onnxtxt", folder / "b.onnxtxt")


def changed(folder, old, new):
    text = f"{HEAD} {WEIGHTS} {{ {BODY} }}"
    assert old in text
    return diff_of_texts(folder, text, text.replace(old, new))


def regions(found):
    return [
        tuple([it["operator"] for it in one[side]] for side in "ab") for one in found["regions"]
    ]


def scramble(graph, rename):
    """Gives every inner value and node another name."""
    for value in [*graph.initializer, *graph.value_info]:
        value.name = rename(value.name)
    for node in graph.node:
        node.name = node.name[::-1]
        node.input[:] = map(rename, node.input)
        node.output[:] = map(rename, node.output)
        for attribute in node.attribute:
            if attribute.HasField("g"):
                scramble(attribute.g, rename)
                for port in [*attribute.g.input, *attribute.g.output]:
                    port.name = rename(port.name)
    weights = list(graph.initializer)[::-1]
    graph.ClearField("initializer")
    graph.initializer.extend(weights)


@pytest.mark.parametrize("name", [*exports.TRANSFORMERS, "resnet"])
def test_other_names_are_no_difference(name, tmp_path):
    model = onnx.load(exports.path(name))
    kept = {"", *(it.name for it in [*model.graph.input, *model.graph.output])}
    scramble(model.graph, lambda it: it if it in kept else it[::-1] + "_")
    onnx.save(model, tmp_path / "b.onnx")
    found = diff(exports.path(name), tmp_path / "b.onnx")
    assert found["same"] and found["same_weights"] > 10


def test_a_renamed_input_is_a_change_of_the_interface_alone(tmp_path):
    found = changed(tmp_path, "z", "other")
    assert found["interface"] == ["input 'z' is gone", "input 'other' is new"]
    assert not found["regions"] and not found["weights"]


def test_the_order_of_nodes_is_no_difference(tmp_path):
    one, two = "a = Mul (x, w) ", "b = Mul (x, v) "
    texts = (f"{HEAD} {WEIGHTS} {{ {it} y = Sub (a, b) }}" for it in (one + two, two + one))
    assert diff_of_texts(tmp_path, *texts)["same"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("Tanh", "Sigmoid", [(["Tanh"], ["Sigmoid"])]),
        ("alpha=0.5", "alpha=0.25", [(["LeakyRelu"], ["LeakyRelu"])]),
        ("d = Tanh (c)", "e = Tanh (c)  d = Neg (e)", [([], ["Neg"])]),
        ("d = Tanh (c)  y = Add (d, v)", "y = Add (c, v)", [(["Tanh"], [])]),
        ("Sub (b, z)", "Sub (z, b)", [(["Sub"], ["Sub"])]),
        ("Sub (b, z)", "Sub (b, x)", [(["Sub"], ["Sub"])]),
    ],
)
def test_a_change_of_the_graph_is_one_region(old, new, expected, tmp_path):
    found = changed(tmp_path, old, new)
    assert regions(found) == expected and not found["weights"]


@pytest.mark.parametrize(
    ("new", "relative", "largest"),
    [("{3, 4.5}", 0.1, 0.5), ("{3, nan}", None, None), ("{3, inf}", None, None)],
)
def test_a_changed_weight(new, relative, largest, tmp_path):
    found = changed(tmp_path, "{3, 4}", new)
    (weight,) = found["weights"]
    assert (weight["a"]["name"], found["same_weights"], found["regions"]) == ("w", 1, [])
    assert (weight["relative_error"], weight["largest_error"]) == pytest.approx((relative, largest))


FUNCTION = """<ir_version: 10, opset_import: ["" : 18, "f" : 1]> g (float[2] x) => (float[2] y) {
  y = f.F (x)
}
<domain: "f", opset_import: ["" : 18]> F <a: float = 0.1> (v) => (r) {
  r = LeakyRelu<alpha: float = @a> (v)
}"""
TOP = '<ir_version: 10, opset_import: ["" : 18]> '
SPLIT = TOP + "g (float[6] x) => (float[?] y) { y, b = Split (x) }"
DEFAULTS = TOP + "g (float[1] a = {1}, float[1] b = {1}) => (float[1] y) { y = Sub (a, b) }"
ZERO = TOP + "g (float[1] x) => (float[1] y) <float[1] z = {0.0}> { y = Div (x, z) }"
BRANCH = (
    TOP
    + """g (bool c, float[1] x) => (float[1] y) { %s
  y = If (c) <then_branch = t () => (float[1] p) { %s p = Neg (r) },
              else_branch = e () => (float[1] q) { q = Neg (x) }>
}"""
)
DRAW = "r = RandomUniformLike (x)"


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (FUNCTION, FUNCTION.replace("0.1", "0.9")),
        (FUNCTION, FUNCTION.replace('["" : 18]> F', '["" : 17]> F')),
        (SPLIT, SPLIT.replace("y, b", "y, b, c")),
        (DEFAULTS, DEFAULTS.replace("(a, b)", "(b, a)")),
        (ZERO, ZERO.replace("0.0", "-0.0")),
        (BRANCH % (DRAW, ""), BRANCH % ("", DRAW)),
    ],
)
def test_differences_that_are_easy_to_miss(a, b, tmp_path):
    assert diff_of_texts(tmp_path, a, a)["same"]
    assert not diff_of_texts(tmp_path, a, b)["same"]


def test_equal_infinities_and_nans_are_the_same(tmp_path):
    text = f"{HEAD} {WEIGHTS.replace('3, 4', 'inf, nan')} {{ {BODY} }}"
    assert diff_of_texts(tmp_path, text, text)["same"]


def test_the_tensor_of_a_constant_in_a_branch(tmp_path):
    text = """<ir_version: 10, opset_import: ["" : 18]> g (bool c) => (int64[2] y) {
      y = If (c) <then_branch = t () => (int64[2] p) { p = Constant<value=int64[2] {3, 4}> () },
                  else_branch = e () => (int64[2] q) { q = Constant<value=int64[2] {5, 6}> () }>
    }"""
    (weight,) = diff_of_texts(tmp_path, text, text.replace("3, 4", "3, 9"))["weights"]
    assert (weight["a"]["name"], weight["relative_error"]) == ("p", 1)


def test_the_errors_of_a_large_weight_in_fp16(tmp_path):
    w = np.random.default_rng(0).normal(size=(1100, 1001)).astype("f")
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 18]> g (float[N,1100] x) => (float[N,1001] y) '
        "{ y = MatMul (x, w) }"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(w, "w"))
    onnx.save(model, tmp_path / "a.onnx")
    command.run("convert", tmp_path / "a.onnx", "-o", tmp_path / "b.onnx", "--fp16", "--opset=21")
    found = diff(tmp_path / "a.onnx", tmp_path / "b.onnx")
    assert found["opsets"] == ["opset ai.onnx was 18, is 21"]
    assert regions(found) == [([], ["Cast"])] * 2
    (weight,) = found["weights"]
    errors = w.astype(np.float64) - w.astype(np.float16)
    assert weight["b"]["type"] == "float16[1100,1001]"
    assert weight["relative_error"] == pytest.approx(
        np.linalg.norm(errors) / np.linalg.norm(w), 1e-3
    )
    assert weight["largest_error"] == np.abs(errors).max()


def test_fused_layers_share_a_row(tmp_path):
    plain, fused = tmp_path / "a.onnx", tmp_path / "b.onnx"
    command.run("optimize", exports.path("bert"), "-o", plain, "--passes=simplify", "--opset=20")
    command.run("optimize", plain, "-o", fused, "--passes=fuse-gelu,simplify")
    assert [b for _, b in regions(diff(plain, fused))] == [["Gelu"]] * 2
    assert "the graph differs in 2 regions" in command.run("diff", plain, fused, status=1).stdout


def test_a_report_may_not_replace_a_model(tmp_path):
    (tmp_path / "a.json").write_bytes(exports.path("bert").read_bytes())
    command.run("diff", *[tmp_path / "a.json"] * 2, "--report", tmp_path / "a.json", status=2)
