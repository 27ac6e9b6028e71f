"""GreedySearch and its kin find their subgraph's inputs and outputs by name, order and type."""

import numpy as np
import onnx
import pytest

from tests.passes.precision import support
from tests.support import command, judge

_FEEDS = {"input_ids": np.array([[1, 2], [3, 0]], np.int32)}
_WORDS, _WIDTH = 32, 32
_FLAGS = [
    "--fp16",
    "--fp16 --convert-io",
    "--fp16 --calibration",
    "--fp16 --cast-strategy insert-and-reduce --cast-level 2",
    "--int8",
    "--int8 --target ort-cpu",
    "--int8 --fp16",
    "--int8-static --calibration",
    "--int4",
    "--int4 --target ort-cpu",
    "--int4 --target ort-cpu --fp16",
    "--weight-bits 8 --fp16",
]


def _model(weights_are_outer):
    """Each word is followed by the next, with a margin that survives any quantization."""
    model = onnx.parser.parse_model(f"""
    <ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>
    g (int32[batch,prompt] input_ids) => (int32[batch,6] sequences) <int32[1] length = {{6}}> {{
      sequences = com.microsoft.GreedySearch <eos_token_id = 31, pad_token_id = 31, decoder = step (
          int32[batch,new] input_ids, int32[batch,new] position_ids,
          int32[batch,total] attention_mask, float[2,batch,1,past,{_WIDTH}] past_0
        ) => (float[batch,new,{_WORDS}] logits, float[2,batch,1,total,{_WIDTH}] present_0)
        <int64[2] axes = {{0, 2}}> {{
          embedded = Gather (table, input_ids)
          hidden = Tanh (embedded)
          logits = MatMul (hidden, head)
          key = Unsqueeze (hidden, axes)
          pair = Concat <axis = 0> (key, key)
          present_0 = Concat <axis = 3> (past_0, pair)
        }}> (input_ids, length)
    }}""")
    noise = np.random.default_rng(0).normal(0, 0.02, (2, _WORDS, _WIDTH))
    weights = {"table": np.eye(_WORDS) + noise[0], "head": np.eye(_WORDS, k=1) + noise[1]}
    for name, values in weights.items():
        graph = model.graph if weights_are_outer else _step(model)
        graph.initializer.append(onnx.numpy_helper.from_array(values.astype(np.float32), name))
        if weights_are_outer:
            declared = onnx.helper.make_tensor_value_info(name, support.FLOAT, values.shape)
            _step(model).value_info.append(declared)
    return model


def _step(model):
    (search,) = (it for it in model.graph.node if it.op_type == "GreedySearch")
    return onnx.helper.get_node_attr_value(search, "decoder")


def _interface(model):
    return [
        [(it.name, it.type) for it in side] for side in (_step(model).input, _step(model).output)
    ]


def _rewrite(job, model, folder, flags, feeds=_FEEDS):
    source, output = folder / "in.onnx", folder / "out.onnx"
    onnx.save(model, source)
    if flags[-1] == "--calibration":
        (folder / "samples").mkdir()
        np.savez(folder / "samples" / "0.npz", **feeds)
        flags = [*flags, folder / "samples"]
    command.run(job, source, "-o", output, *flags)
    result = onnx.load(output)
    assert _interface(result) == _interface(model)
    return result


def _assert_counts_up(model):
    for optimized in (False, True):
        (words,) = judge.session(model.SerializeToString(), optimized).run(None, _FEEDS)
        assert words.tolist() == [[1, 2, 3, 4, 5, 6], [3, 0, 1, 2, 3, 4]]


@pytest.mark.parametrize("job", ["optimize", "convert"])
@pytest.mark.parametrize("weights_are_outer", [False, True], ids=["inner", "outer"])
@pytest.mark.parametrize("flags", _FLAGS)
def test_the_interface_stays(flags, weights_are_outer, job, tmp_path):
    is_quantized = "--int" in flags or "--weight-bits" in flags
    arguments = ["--min-elements", "0"] * is_quantized + flags.split()
    result = _rewrite(job, _model(weights_are_outer), tmp_path, arguments)
    stored = support.weights(result)
    assert support.FLOAT not in (stored.get("table"), stored.get("head"))
    _assert_counts_up(result)


@pytest.mark.parametrize("weights_are_outer", [False, True], ids=["inner", "outer"])
@pytest.mark.parametrize(
    ("flag", "half"), [("--fp16", support.FLOAT16), ("--bf16", support.BFLOAT16)]
)
def test_the_interface_stays_there_and_back(flag, half, weights_are_outer, tmp_path):
    narrow = _rewrite("convert", _model(weights_are_outer), tmp_path, [flag])
    assert support.weights(narrow)["head"] == half
    wide = _rewrite("convert", narrow, tmp_path, ["--fp32"])
    assert support.weights(wide)["head"] == support.FLOAT
    _assert_counts_up(wide)


def test_an_input_does_not_take_the_range_of_the_value_that_it_hides(tmp_path):
    """Both graphs multiply a `past_0`, and calibration sees only the model's."""
    model = _model(weights_are_outer=True)
    step, make = _step(model), onnx.helper
    step.node[-1].input[0] = "mixed"
    step.node.insert(0, make.make_node("MatMul", ["past_0", "head"], ["mixed"]))
    model.graph.node.append(make.make_node("MatMul", ["past_0", "head"], ["y"]))
    model.graph.input.append(make.make_tensor_value_info("past_0", support.FLOAT, [1, _WIDTH]))
    model.graph.output.append(make.make_tensor_value_info("y", support.FLOAT, [1, _WORDS]))
    feeds = _FEEDS | {"past_0": np.ones((1, _WIDTH), np.float32)}
    result = _rewrite("convert", model, tmp_path, ["--int8-static", "--calibration"], feeds)
    assert [it.op_type for it in result.graph.node].count("QuantizeLinear") == 1
    inner = [it.op_type for it in _step(result).node]
    assert (inner.count("QuantizeLinear"), inner.count("DynamicQuantizeLinear")) == (0, 2)
