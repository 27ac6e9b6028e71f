"""Fusions at every rank: what a kernel refuses is not given to it."""

import numpy as np
import onnx
import pytest

from tests.passes.fusion import support
from tests.support import command, judge

CONSTANTS = """float three = {3}, float cubic = {0.044715}, float factor = {0.7978845608},
    float one = {1}, float half = {0.5}, float root = {1.4142135}, float alpha = {1.702},
    float eps = {1e-5}, float[4] bias = {0.1, 0.2, -0.3, 0.4}, float[4] gain = {1, 2, 0.5, 1}"""
TANH_GELU = """c = Pow (x, three) t = Mul (c, cubic) s = Add (x, t) a = Mul (s, factor) f = Tanh (a)
    g = Add (f, one) p = Mul (x, g) y = Mul (p, half)"""
ERF_GELU = "a = Div (x, root) f = Erf (a) g = Add (f, one) p = Mul (x, g) y = Mul (p, half)"
LAYER_NORM = """m = ReduceMean <axes = [-1]> (x) d = Sub (x, m) q = Mul (d, d)
    v = ReduceMean <axes = [-1]> (q) e = Add (v, eps) r = Sqrt (e)
    n = Div (d, r) y = Mul (n, gain)"""
RMS_NORM = """q = Mul (x, x) v = ReduceMean <axes = [-1]> (q) e = Add (v, eps) r = Sqrt (e)
    n = Div (x, r) y = Mul (n, gain)"""
# The nodes from `u` to `y`, the operator that must go, and the least rank at which they run.
BLOCKS = {
    "tanh gelu": (f"x = Neg (u) {TANH_GELU}", "Tanh", 0),
    "erf gelu": (f"x = Neg (u) {ERF_GELU}", "Erf", 0),
    "biased tanh gelu": (f"x = Add (u, bias) {TANH_GELU}", "Tanh", 0),
    "biased erf gelu": (f"x = Add (u, bias) {ERF_GELU}", "Erf", 0),
    "quick gelu": ("a = Mul (u, alpha) g = Sigmoid (a) y = Mul (u, g)", None, 0),
    "residual layer norm": (f"w = Abs (u) x = Add (u, w) {LAYER_NORM}", "Sqrt", 1),
    "residual rms norm": (f"w = Abs (u) x = Add (u, w) {RMS_NORM}", "Sqrt", 1),
}
SHAPES = [(), (4,), (3, 4), (2, 3, 4), (2, 1, 3, 4), (1, 2, 1, 3, 4)]


@pytest.mark.parametrize("target", support.TARGETS)
@pytest.mark.parametrize("name", BLOCKS)
def test_every_rank_runs(name, target, tmp_path):
    nodes, gone, least_rank = BLOCKS[name]
    source, output = tmp_path / "in.onnx", tmp_path / "out.onnx"
    for shape in SHAPES[least_rank:]:
        for is_rank_known in (True, False):
            model = onnx.parser.parse_model(
                f"""<ir_version: 8, opset_import: ["" : 17]>
                g (float[] u) => (float[] y) <{CONSTANTS}> {{ {nodes} }}"""
            )
            if is_rank_known:
                model.graph.input[0].CopyFrom(onnx.helper.make_tensor_value_info("u", 1, shape))
            onnx.save(model, source)
            command.run("optimize", source, "-o", output, *support.TARGETS[target].split())
            assert not is_rank_known or judge.operators(onnx.load(output))[gone] == 0, shape
            feeds = {"u": np.array(np.random.default_rng(0).normal(size=shape), np.float32)}
            expected = judge.session(source).run(None, feeds)
            for optimized in (False, True):
                judge.assert_close(
                    judge.session(output, optimized).run(None, feeds), expected, 1e-5
                )
