"""What the simplifier does to weights, which operator counts don't show."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from tests.support import command, judge

RNG = np.random.default_rng(0)
TABLE = RNG.normal(size=(96, 32)).astype(np.float32)


def optimize(text, weights, folder, feeds):
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 17]>' + text)
    model.graph.initializer.extend(
        numpy_helper.from_array(it, name) for name, it in weights.items()
    )
    onnx.save(model, folder / "in.onnx")
    command.run("optimize", folder / "in.onnx", "-o", folder / "out.onnx")
    result = onnx.load(folder / "out.onnx")
    onnx.checker.check_model(result, full_check=True)
    expected = judge.session(folder / "in.onnx").run(None, feeds)
    judge.assert_close(judge.session(folder / "out.onnx").run(None, feeds), expected, 1e-5)
    return result


def changed_at(array, index):
    changed = array.copy()
    changed[index] += 1
    return changed


@pytest.mark.parametrize(
    ("head", "kept"), [(TABLE.T, ["table"]), (changed_at(TABLE.T, (31, 95)), ["head", "table"])]
)
def test_a_transposed_copy_is_stored_once(head, kept, tmp_path):
    text = """g (int64[1,N] ids) => (float[1,N,96] y) {
      rows = Gather (table, ids)
      y = MatMul (rows, head)
    }"""
    result = optimize(text, {"head": head, "table": TABLE}, tmp_path, {"ids": np.array([[3, 95]])})
    assert [it.name for it in result.graph.initializer] == kept


def test_only_weights_that_agree_in_every_byte_merge(tmp_path):
    text = """g (float[N,96] x) => (float[N,32] y) {
      p = MatMul (x, a)  q = MatMul (x, b)  r = MatMul (x, c)  s = MatMul (x, d)
      y = Sum (p, q, r, s)
    }"""
    other = changed_at(TABLE, (0, 0))
    weights = {"a": TABLE, "b": other, "c": TABLE, "d": other}
    result = optimize(text, weights, tmp_path, {"x": np.ones((2, 96), np.float32)})
    assert [it.name for it in result.graph.initializer] == ["a", "b"]


@pytest.mark.parametrize("flag", [True, False])
def test_branches_share_a_weight(flag, tmp_path):
    values = ", ".join(f"{it:.3f}" for it in TABLE.flat)
    text = f"""g (float[N,96] x, bool c) => (float[N,32] y) {{
      y = If (c) <
        then_branch = a () => (float[N,32] p) <float[96,32] w = {{{values}}}> {{
          p = MatMul (x, w)
        }},
        else_branch = b () => (float[N,32] q) <float[96,32] w = {{{values}}}> {{
          n = Neg (x)  q = MatMul (n, w)
        }}>
    }}"""
    result = optimize(text, {}, tmp_path, {"x": np.ones((2, 96), np.float32), "c": np.array(flag)})
    assert result.ByteSize() < 1.2 * TABLE.nbytes


def test_stale_value_info_is_corrected(tmp_path):
    text = """g (float[N,4] x) => (float[M,4] y) <float[1,7] both, float[3] gone> {
      both = Concat <axis = 0> (x, x)
      y = Relu (both)
    }"""
    result = optimize(text, {}, tmp_path, {"x": np.ones((3, 4), np.float32)})
    [info] = result.graph.value_info
    assert [it.dim_param or it.dim_value for it in info.type.tensor_type.shape.dim] == ["2*N", 4]


def test_a_folded_weight_keeps_its_name(tmp_path):
    text = "g (float[1,N,32] x) => (float[1,N,96] y) { t = Transpose (table)  y = MatMul (x, t) }"
    result = optimize(text, {"table": TABLE}, tmp_path, {"x": np.ones((1, 2, 32), np.float32)})
    assert [(it.name, it.dims) for it in result.graph.initializer] == [("table", [32, 96])]


def test_a_long_chain_of_scales_does_not_pile_up_recipes(tmp_path):
    steps = "".join(f"v{i + 1} = Mul (v{i}, signs)\n" for i in range(1000))
    text = f"g (float[N,96] x) => (float[N,32] v1000) {{ v0 = Gemm (x, table)\n{steps} }}"
    weights = {"table": TABLE, "signs": np.sign(TABLE[0])}
    result = optimize(text, weights, tmp_path, {"x": np.ones((2, 96), np.float32)})
    assert 900 < judge.operators(result)["Mul"] < 1000


@pytest.mark.parametrize(("least", "folds"), [(1, True), (0, False)])
def test_weight_normalization_folds_at_any_size(least, folds, tmp_path):
    """The filter takes 9 MiB. A slice of zeros has no length to divide by."""
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["" : 20]>
        g (float[1,384,T] x) => (float[1,384,U] y) <int64[2] axes = {0, 1}> {
        length = ReduceL2(direction, axes)  unit = Div(direction, length)  w = Mul(unit, gain)
        y = Conv<group = 8, pads = [64, 64]>(x, w) }""")
    random = np.random.default_rng(0)
    direction, gain, x = (
        random.standard_normal(it, np.float32) for it in [(384, 48, 128), (1, 1, 128), (1, 384, 9)]
    )
    direction[:, :, 0] *= least
    for name, values in ("direction", direction), ("gain", gain):
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    onnx.save(model, tmp_path / "in.onnx")
    result = command.report("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx")
    assert (result["after"]["operators"] == {"Conv": 1}) == folds
    before, after = (
        judge.session(tmp_path / it).run(None, {"x": x}) for it in ("in.onnx", "out.onnx")
    )
    np.testing.assert_allclose(after[0], before[0], atol=1e-5)
