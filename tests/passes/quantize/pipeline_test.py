"""Passes that are named, or run again, do what the flags do."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from tests.support import command, judge


def save(nodes, constants, shape, path):
    x, y = (helper.make_tensor_value_info(it, 1, shape) for it in "xy")
    tensors = [numpy_helper.from_array(data, name) for name, data in constants.items()]
    graph = helper.make_graph(nodes, "g", [x], [y], tensors)
    opsets = [helper.make_opsetid("", 21)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return path


@pytest.fixture
def tiny_weights(tmp_path):
    weight = np.random.default_rng(0).standard_normal((64, 64), np.float32) * 1e-8
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"])]
    return save(nodes, {"w": weight}, [2, 64], tmp_path / "in.onnx")


def written(source, *flags):
    output = source.with_name("out.onnx")
    command.run("optimize", source, "-o", output, *flags)
    return onnx.load(output)


def test_scales_do_not_underflow_in_a_named_fp16(tiny_weights):
    named = written(tiny_weights, "--passes", "quantize-blocks,fp16")
    assert judge.operators(named) == judge.operators(written(tiny_weights, "--int4", "--fp16"))
    feeds = {"x": np.ones((2, 64), np.float32)}
    actual = judge.session(named.SerializeToString()).run(None, feeds)
    judge.assert_close(actual, judge.session(tiny_weights).run(None, feeds), 1e-2)


def test_fp32_leaves_scales_their_range(tiny_weights):
    assert judge.operators(written(tiny_weights, "--int4", "--fp32"))["DequantizeLinear"] == 1


def test_fusion_sees_a_named_quantization_coming(tmp_path):
    source = tmp_path / "in.onnx"
    source.write_bytes((command.TESTDATA / "exports/tiny_bert.onnx").read_bytes())
    flags = ["--target", "ort-cpu", "--min-elements", 0]
    named = written(source, *flags, "--passes", "optimize,quantize-blocks")
    assert judge.operators(named)["EmbedLayerNormalization"] == 0
    assert (
        judge.operators(named)["MatMulNBits"]
        == judge.operators(written(source, *flags, "--int4"))["MatMulNBits"]
    )


def test_a_rollback_folds_as_much_as_a_first_run(tmp_path):
    rng = np.random.default_rng(0)
    constants = {f"c{i}": rng.uniform(0.5, 1.5, 4).astype(np.float32) for i in range(40)}
    names = ["x", *(f"v{i}" for i in range(39)), "y"]
    nodes = []
    for i in range(40):
        nodes += [
            helper.make_node("Tile", [f"c{i}", "repeats"], [f"t{i}"]),
            helper.make_node("Mul", [names[i], f"t{i}"], [f"m{i}"]),
            helper.make_node("Tanh", [f"m{i}"], [names[i + 1]]),
        ]
    source = save(nodes, constants | {"repeats": np.int64([1000])}, [4000], tmp_path / "in.onnx")
    rolled_back = written(source, "--fp16", "--tolerance", "1e-9", "--verify=rollback")
    assert rolled_back == written(source, "--fp16", "--skip", "^fp16$")
    assert judge.operators(rolled_back)["Tile"] == 0
