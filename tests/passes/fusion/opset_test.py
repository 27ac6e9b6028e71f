"""The opset to which a target raises a model, in order to fuse."""

import numpy as np
import onnx
import pytest

from tests.support import command, judge

CONSTANTS = """float eps = {1e-6}, float[4] gain = {1, 0.5, 2, 1.5}, int64[1] image = {0},
    float[1,4] box = {0, 0, 1, 1}, float[1,5] region = {0, 0, 0, 1, 1}, int64[2] rows = {-1, 4}"""
NORMS = """m = ReduceMean <axes = [-1]> (x) d = Sub (x, m) q = Mul (d, d)
    v = ReduceMean <axes = [-1]> (q)
    e = Add (v, eps) r = Sqrt (e) n = Div (d, r) a = Mul (n, gain)
    q2 = Mul (a, a) v2 = ReduceMean <axes = [-1]> (q2) e2 = Add (v2, eps) r2 = Sqrt (e2)
    n2 = Div (a, r2) b = Mul (n2, gain)"""
# ONNX Runtime has no kernel for these from opset 22 on.
LAST_NODES = [
    "p = Sigmoid (b) y = Bernoulli (p)",
    "y = GlobalLpPool (b)",
    "y = MaxRoiPool <pooled_shape = [1, 1]> (b, region)",
    "l = Reshape (b, rows) t = Multinomial (l) y = Cast <to = 1> (t)",
    "z = RandomNormal <shape = [4]> () y = Add (b, z)",
    "y = RandomNormalLike (b)",
    "z = RandomUniform <shape = [4]> () y = Add (b, z)",
    "y = RandomUniformLike (b)",
    "y = RoiAlign (b, box, image)",
]


def optimize(last, tmp_path, *flags):
    text = f"""<ir_version: 8, opset_import: ["" : 16]>
        g (float[1,1,4,4] x) => (float[] y, float[1,1,4,4] b) <{CONSTANTS}> {{ {NORMS} {last} }}"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "in.onnx")
    done = command.run("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", *flags)
    return onnx.load(tmp_path / "out.onnx"), done.stdout


@pytest.mark.parametrize("last", LAST_NODES)
def test_it_stops_below_where_a_node_would_not_run(last, tmp_path):
    result, _ = optimize(last, tmp_path, "--target", "ort-cpu")
    assert result.opset_import[0].version == 17
    assert judge.operators(result)["Sqrt"] == 0
    feeds = {"x": np.random.default_rng(0).standard_normal((1, 1, 4, 4), np.float32)}
    expected = judge.session(tmp_path / "in.onnx").run(["b"], feeds)
    for optimized in (False, True):
        actual = judge.session(tmp_path / "out.onnx", optimized).run(None, feeds)
        judge.assert_close(actual[1:], expected, 1e-5)


def test_it_rises_where_all_would_run(tmp_path):
    result, summary = optimize("y = Neg (b)", tmp_path, "--target", "ort-cpu")
    assert result.opset_import[0].version == 23
    assert "will not load" not in summary


def test_an_opset_that_is_asked_for_comes_with_a_warning(tmp_path):
    result, summary = optimize(LAST_NODES[-1], tmp_path, "--opset", 23)
    assert result.opset_import[0].version == 23
    assert "will not load the result" in summary
    assert "at opset 23" in summary
