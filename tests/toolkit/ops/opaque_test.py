"""No pass changes a node with an operator, attribute, input or element type that we don't know."""

import numpy as np
import onnx
import pytest

from tests.support import command

UNKNOWN_TYPE = 99

# Each graph has a node that gives `n`. As the second text, which is familiar, the flags change it.
# As the third they must not.
CASES = {
    "the root of a pattern": (
        "",
        "t = Transpose (x) n = {} y = Relu (n)",
        "Transpose (t)",
        "Transpose <conjugate = 1> (t)",
    ),
    "inside a pattern": (
        "",
        "n = {} t = Transpose (n) y = Relu (t)",
        "Transpose (x)",
        "Transpose <conjugate = 1> (x)",
    ),
    "folding": ("", "n = {} y = Add (x, n)", "Neg (w)", "Neg <twice = 1> (w)"),
    "a constant": (
        "",
        "n = {} y = Add (x, n)",
        "Constant <value_float = 2.0> ()",
        "Constant <value_half = 2.0> ()",
    ),
    "shape inference": (
        "",
        "n = {} s = Shape (n) y = Reshape (x, s)",
        "Relu (x)",
        "Relu <flat = 1> (x)",
    ),
    "fusion": (
        "--target ort-cpu",
        "a = Add (x, b) n = {} y = Relu (n)",
        "com.microsoft.Gelu (a)",
        "com.microsoft.Gelu <exact = 0> (a)",
    ),
    "precision": ("--fp16", "n = {} y = Relu (n)", "MatMul (x, w)", "MatMul <exact = 1> (x, w)"),
    "an input": (
        "--fp16",
        "n = {} y = Relu (n)",
        "com.microsoft.FusedMatMul (x, w)",
        "com.microsoft.FusedMatMul (x, w, b)",
    ),
    "an operator": (
        "--fp16",
        "n = {} y = Relu (n)",
        "com.microsoft.FusedMatMul (x, w)",
        "com.microsoft.CDist (x, w)",
    ),
    "an operator of a later opset": (
        "",
        "t = Transpose (x) n = {} y = Transpose (n)",
        "Relu (t)",
        "Mish (t)",
    ),
    "quantization": ("--int4", "n = {} y = Relu (n)", "MatMul (x, w)", "MatMul <exact = 1> (x, w)"),
}


def make_model(body):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>'
        f"g (float[128,128] x) => (float[128,128] y) {{ {body} }}"
    )
    rng = np.random.default_rng(0)
    for name, shape in {"w": (128, 128), "b": (128,)}.items():
        weight = rng.normal(size=shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    return model


def run(model, folder, *arguments, status=0):
    onnx.save(model, folder / "in.onnx")
    name, *flags = arguments
    return command.run(name, folder / "in.onnx", "-o", folder / "out.onnx", *flags, status=status)


def is_kept(model, folder, flags=""):
    """Whether the node that gives `n` is as it was, with the weights that it reads."""
    (node,) = [it for it in model.graph.node if it.output == ["n"]]
    run(model, folder, "optimize", *flags.split())
    result = onnx.load(folder / "out.onnx")
    assert {it.domain for it in result.graph.node} <= {it.domain for it in result.opset_import}

    def weights(graph):
        return {it.name: it.raw_data for it in graph.initializer if it.name in node.input}

    return node in result.graph.node and weights(result.graph) == weights(model.graph)


@pytest.mark.parametrize("name", CASES)
def test_a_pass_changes_only_the_familiar_node(name, tmp_path):
    flags, body, familiar, opaque = CASES[name]
    assert not is_kept(make_model(body.format(familiar)), tmp_path, flags)
    assert is_kept(make_model(body.format(opaque)), tmp_path, flags)


@pytest.mark.parametrize(("to", "kept"), [(onnx.TensorProto.INT32, False), (UNKNOWN_TYPE, True)])
def test_nodes_on_an_unknown_element_type_stay(to, kept, tmp_path):
    body = f"c = Cast <to = {to}> (x) t = Transpose (c) n = Transpose (t) y = Cast <to = 1> (n)"
    assert is_kept(make_model(body), tmp_path) == kept


@pytest.mark.parametrize(
    ("body", "opset", "message"),
    [
        # The first has an adapter, which would write it anew without the attribute.
        ("y = HardSwish <slope = 2.0> (x)", 13, "attribute 'slope'"),
        ("y = Relu <leak = 1> (x)", 13, "attribute 'leak'"),
        ("y = Relu <leak = 1> (x)", 21, "attribute 'leak'"),
        (f"c = Cast <to = {UNKNOWN_TYPE}> (x) y = Cast <to = 1> (c)", 13, "element type 99"),
        ("y = Softsine (x)", 13, "Softsine"),
    ],
)
def test_a_conversion_is_refused_by_name(body, opset, message, tmp_path):
    refusal = run(make_model(body), tmp_path, "convert", "--opset", str(opset), status=3)
    assert message in refusal.stderr
    assert not (tmp_path / "out.onnx").exists()


@pytest.mark.parametrize("flag", ["--fp16", "--int8-static"])
def test_calibration_runs_an_opaque_node_as_it_is(flag, tmp_path):
    """At opset 13 the operator belongs to ONNX Runtime, which ignores its unknown attributes."""
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 13]>
        g (float[1,2] x, float[2] s) => (float[1,2] y) <float[2,2] w = {1, 2, 3, 4}> {
            n = LayerNormalization <mine = 1> (x, s)  y = MatMul (n, w) }""")
    onnx.save(model, tmp_path / "in.onnx")
    np.savez(tmp_path / "sample.npz", x=np.float32([[1, 3]]), s=np.float32([1, 1]))
    paths = [tmp_path / "in.onnx", "-o", tmp_path / "out.onnx"]
    command.run("optimize", *paths, flag, "--calibration", tmp_path / "sample.npz")
    nodes = onnx.load(tmp_path / "out.onnx").graph.node
    (norm,) = [it for it in nodes if it.op_type == "LayerNormalization"]
    assert (norm.domain, [it.name for it in norm.attribute]) == ("", ["mine"])
