"""What a model declares of itself: sizes and imports."""

import numpy as np
import onnx
import pytest

from tests.support import command, judge


def optimize(tmp_path, text, imports='"" : 12', status=0):
    original = onnx.parser.parse_model(f"<ir_version: 7, opset_import: [{imports}]> {text}")
    onnx.save(original, tmp_path / "in.onnx")
    done = command.run("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", status=status)
    if status != 0:
        return done.stderr
    result = onnx.load(tmp_path / "out.onnx")
    onnx.checker.check_model(result, full_check=True)
    return result


def sizes(value):
    dims = value.type.tensor_type.shape.dim
    return [it.dim_value if it.HasField("dim_value") else it.dim_param or None for it in dims]


@pytest.mark.parametrize(
    ("given", "declared", "corrected"),
    [
        ("1,8", "1,-1,4", [1, None, 4]),
        ("-1,8", "-1,-1,4", [None, None, 4]),
        ("1,8", "1,3,4", [1, 2, 4]),
        ("1,8", "1,8", [1, 2, 4]),
        ("1,8", "N,M,4", ["N", "M", 4]),
        ("N,8", "1,2,4", [1, 2, 4]),
    ],
)
def test_an_output_is_corrected_only_where_it_is_wrong(given, declared, corrected, tmp_path):
    result = optimize(
        tmp_path,
        f"""g (float[{given}] x) => (float[{declared}] y)
        <int64[1] zero = {{0}}, int64[2] rest = {{-1, 4}}> {{
          shape = Shape (x) batch = Gather (shape, zero)
          target = Concat <axis = 0> (batch, rest) y = Reshape (x, target) }}""",
    )
    assert sizes(result.graph.output[0]) == corrected
    assert -1 not in sizes(result.graph.input[0])
    x = np.arange(8, dtype=np.float32).reshape(1, 8)
    for optimized in (False, True):
        y = judge.session(tmp_path / "out.onnx", optimized).run(None, {"x": x})[0]
        np.testing.assert_array_equal(y, x.reshape(1, 2, 4))


def test_negative_sizes_go_from_subgraphs_too(tmp_path):
    result = optimize(
        tmp_path,
        """g (bool c, float[2] x) => (float[2] y) {
          y = If (c) <then_branch = t () => (float[-1] p) { p = Neg (x) },
                      else_branch = e () => (float[3] q) { q = Abs (x) }> }""",
    )
    assert [sizes(it.g.output[0]) for it in result.graph.node[0].attribute] == [[None], [2]]


@pytest.mark.parametrize(
    ("node", "domain", "version"),
    [
        ("ai.onnx.ml.Binarizer (x)", "ai.onnx.ml", 1),
        (
            "ai.onnx.ml.LabelEncoder <keys_floats = [1.0], values_floats = [2.0]> (x)",
            "ai.onnx.ml",
            2,
        ),
        ("com.microsoft.Gelu (x)", "com.microsoft", 1),
    ],
)
def test_a_missing_import_is_added(node, domain, version, tmp_path):
    result = optimize(tmp_path, f"g (float[2] x) => (float[2] y) {{ y = {node} }}")
    assert {it.domain: it.version for it in result.opset_import} == {"": 12, domain: version}
    feeds = {"x": np.float32([1, -1])}
    before, after = (
        judge.session(tmp_path / it).run(None, feeds) for it in ("in.onnx", "out.onnx")
    )
    judge.assert_close(after, before, 0)


def test_the_version_of_an_unknown_domain_is_not_guessed(tmp_path):
    message = optimize(tmp_path, "g (float[2] x) => (float[2] y) { y = own.Thing (x) }", status=3)
    assert "domain 'own', which opset_import does not list" in message
