import itertools

import numpy as np
import onnx
import pytest

from tests.support import cases, command, judge


def transform(tmp_path, model, *flags, job="convert", status=0):
    model = onnx.parser.parse_model(model) if isinstance(model, str) else model
    onnx.save(model, tmp_path / "in.onnx")
    done = command.run(
        job, tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", *flags, status=status
    )
    if status != 0:
        return done.stderr
    result = onnx.load(tmp_path / "out.onnx")
    onnx.checker.check_model(result, full_check=True)
    return result


def run(model, **feeds):
    return judge.session(model.SerializeToString()).run(None, feeds)[0]


@pytest.mark.parametrize("case", cases.load("opset"), ids=str)
def test_case(case, tmp_path):
    result = cases.check(case, tmp_path)
    if result and case.get("args").startswith("--opset"):
        assert result.opset_import[0].version == int(case.get("args").split()[1])


@pytest.mark.parametrize(
    ("opset", "version"), [(7, 3), (9, 4), (11, 6), (14, 7), (18, 8), (20, 9), (22, 10), (27, 13)]
)
def test_lowest_ir_version(opset, version, tmp_path):
    text = (
        '<ir_version: 10, opset_import: ["" : 21]> g (float[2] x) => (float[2] y) { y = Abs (x) }'
    )
    assert transform(tmp_path, text, "--opset", opset).ir_version == version


def test_an_overridable_input_stays_so_at_opset_8(tmp_path):
    text = """<ir_version: 8, opset_import: ["" : 17]>
        g (float[1] x, float[1] w = {2}) => (float[1] y) { y = Mul (x, w) }"""
    result = transform(tmp_path, text, "--opset", 8)
    assert result.ir_version == 4
    assert run(result, x=np.float32([3]), w=np.float32([5])) == 15


def test_a_constant_of_ir_3_does_not_become_overridable(tmp_path):
    text = """<ir_version: 3, opset_import: ["" : 8]>
        g (float[1] x, float[1] w = {2}) => (float[1] y) { y = Mul (x, w) }"""
    assert [it.name for it in transform(tmp_path, text, "--opset", 13).graph.input] == ["x"]


def test_without_opset_the_ir_version_only_rises(tmp_path):
    text = (
        '<ir_version: {}, opset_import: ["" : 17]> g (float[2] x) => (float[2] y) {{ y = Abs (x) }}'
    )
    assert transform(tmp_path, text.format(10), job="optimize").ir_version == 10
    assert transform(tmp_path, text.format(7), job="optimize").ir_version == 8


def test_a_function_of_another_opset_keeps_its_meaning(tmp_path):
    text = """<ir_version: 8, opset_import: ["" : 17, "local" : 1]>
        g (float[1,2,2] x) => (float[1,2,2] y) <int64[1] a = {0}> {
          s = ReduceSum (x, a)
          y = local.F (s)
        }
        <domain: "local", opset_import: ["" : 11]> F (x) => (y) { y = Softmax (x) }"""
    result = transform(tmp_path, text, "--passes", "inline-functions")
    np.testing.assert_allclose(run(result, x=np.zeros((1, 2, 2), "f")), np.full((1, 2, 2), 0.25))
    assert not result.functions
    assert [it.domain for it in result.opset_import] == [""]


def test_a_graph_passed_as_an_attribute_keeps_its_captures(tmp_path):
    text = """<ir_version: 8, opset_import: ["" : 17, "local" : 1]>
        g (float[1] x, bool c) => (float[1] y) {
          y = local.Unless <other = t () => (float[1] n) { n = Neg (x) }> (c, x)
        }
        <domain: "local", opset_import: ["" : 17]>
        Unless <other> (c, v) => (x) {
          x = If (c) <then_branch = t () => (float[1] a) { a = Abs (v) },
                      else_branch: graph = @other>
        }"""
    result = transform(tmp_path, text, "--passes", "inline-functions")
    assert [run(result, x=np.float32([3]), c=np.array(it)) for it in (True, False)] == [3, -3]


# ONNX Runtime can't load the originals of the next two.
def test_overloads(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
        g (float[1] x) => (float[1] y) { a = local.F (x)  b = local.F (x)  y = Sub (a, b) }
        <domain: "local", opset_import: ["" : 21]> F (x) => (y) { y = Neg (x) }
        <domain: "local", opset_import: ["" : 21]> F (x) => (y) { y = Abs (x) }""")
    for index, overload in enumerate(["first", "second"]):
        model.graph.node[index].overload = model.functions[index].overload = overload
    assert run(transform(tmp_path, model, "--passes", "inline-functions"), x=np.float32([3])) == -6


def test_inputs_and_outputs_that_a_call_leaves_out(tmp_path):
    text = """<ir_version: 8, opset_import: ["" : 17, "local" : 1]>
        g (float[2] x) => (float[2] y) <float zero = {0}> {
          a = local.Bound (x, "", zero)
          y = local.Bound (a)
        }
        <domain: "local", opset_import: ["" : 17]>
        Bound (x, low, high) => (y, negated) { y = Clip (x, low, high)  negated = Neg (y) }"""
    result = transform(tmp_path, text, "--passes", "inline-functions")
    assert run(result, x=np.float32([-3, 3])).tolist() == [-3, 0]


def nested_functions(depth, body):
    header = '<domain: "f", opset_import: ["" : 17, "f" : 1]>'
    functions = [
        f"{header} F{i} (x) => (y) {{ {body.format(f'f.F{i + 1}')} }}" for i in range(depth)
    ]
    return f"""<ir_version: 8, opset_import: ["" : 17, "f" : 1]>
        g (float[1] x) => (float[1] y) {{ [top] y = f.F0 (x) }}
        {" ".join(functions)} {header} F{depth} (x) => (y) {{ y = Neg (x) }}"""


def test_deep_calls_need_no_stack_and_no_long_names(tmp_path):
    text = nested_functions(20_000, "y = {} (x)")
    (node,) = transform(tmp_path, text, "--passes", "inline-functions").graph.node
    assert node.op_type == "Neg"
    assert len(node.name) < 1000


def test_exponential_calls_are_refused(tmp_path):
    text = nested_functions(60, "t = {0} (x) y = {0} (t)")
    assert "expand to more than" in transform(tmp_path, text, job="optimize", status=3)


def test_tensorflows_half_pixels_pick_the_same_elements(tmp_path):
    original = onnx.parser.parse_model(
        """<ir_version: 6, opset_import: ["" : 11]>
        g (float[1,1,2,W] x, int64[4] sizes) => (float[1,1,2,?] y) <float[0] none = {}> {
          y = Resize <coordinate_transformation_mode = "tf_half_pixel_for_nn",
                      nearest_mode = "floor"> (x, none, none, sizes) }"""
    )
    converted = transform(tmp_path, original, "--opset", 13)
    before, after = (judge.session(it.SerializeToString()) for it in (original, converted))
    for width, new_width in itertools.product(range(1, 30), repeat=2):
        x = np.arange(2 * width, dtype=np.float32).reshape(1, 1, 2, width)
        feeds = {"x": x, "sizes": np.int64([1, 1, 2, new_width])}
        # Where a coordinate is a whole number, the original may round to just below it.
        exact = x[..., (2 * np.arange(new_width) + 1) * width // (2 * new_width)]
        actual, original = after.run(None, feeds)[0], before.run(None, feeds)[0]
        assert ((actual == original) | (actual == exact)).all(), (width, new_width)


@pytest.mark.parametrize("operator", ["MemcpyToHost", "EfficientNMS_TRT"])
def test_the_runtimes_own_operators_of_the_standard_domain_stay(operator, tmp_path):
    text = f"""<ir_version: 8, opset_import: ["" : 17]>
        g (float[2] x) => (float[2] y) {{ y = {operator} (x) }}"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "in.onnx")
    command.run("convert", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--opset", 19)
    assert judge.operators(onnx.load(tmp_path / "out.onnx")) == {operator: 1}
