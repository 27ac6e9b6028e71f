"""ONNX Runtime's GreedySearch: an operator of another domain that has a subgraph."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tests.differential.generator.builder import RUNS, Builder, Value

_WORDS, _WIDTH, _LENGTH = 6, 4, 5
_INT32 = np.dtype("int32")


def greedy_search(b: Builder, step: Builder, offset: Value, captured: list[Value]) -> Value:
    """Completes `step`, which has computed the scalar `offset`, and returns the tokens. The offset
    is added to every logit, so the step needs it but its rounding can't change a token."""
    if not any(it.name == "input_ids" for it in b.initializers):
        b.initializers.append(numpy_helper.from_array(np.array([[1, 2]], _INT32), "input_ids"))
    prompt = b.op("Identity", [Value("input_ids", _INT32, ((1, 2),) * RUNS)])
    order = [b.rng.sample(range(_WORDS), _WORDS) for _ in range(_WORDS)]
    scores, keys = b.constant(order, np.dtype("float32")), b.weight([_WORDS, _WIDTH])
    top = step.op("ReduceMax", [prompt], [()] * RUNS, keepdims=0)
    axes = step.constant([0, 2])
    ids, plain, row, key, pair = (b.name() for _ in range(5))
    step.nodes += [
        helper.make_node("Max", ["input_ids", top.name], [ids]),
        helper.make_node("Gather", [scores.name, ids], [plain]),
        helper.make_node("Add", [plain, offset.name], ["logits"]),
        helper.make_node("Gather", [keys.name, ids], [row]),
        helper.make_node("Unsqueeze", [row, axes.name], [key]),
        helper.make_node("Concat", [key, key], [pair], axis=0),
        helper.make_node("Concat", ["past_0", pair], ["present_0"], axis=3),
    ]
    declare = helper.make_tensor_value_info
    cache = [2, None, 1, None, _WIDTH]
    names = ("input_ids", "position_ids", "attention_mask")
    graph = step.graph(
        [
            *(declare(name, TensorProto.INT32, [None, None]) for name in names),
            declare("past_0", TensorProto.FLOAT, cache),
        ],
        [
            declare("logits", TensorProto.FLOAT, [None, None, _WORDS]),
            declare("present_0", TensorProto.FLOAT, cache),
        ],
    )
    # ONNX Runtime infers no types into the step, so it declares what it may capture.
    outer = {
        it.name: it for it in [*b.pool, *(it for it, _ in b.weights), *captured, prompt, scores]
    }
    graph.value_info.extend(it.declared() for it in outer.values())
    tokens = Value(b.name(), _INT32, ((1, _LENGTH),) * RUNS)
    inputs = ["input_ids", b.constant([_LENGTH], _INT32).name]
    ends = {"eos_token_id": _WORDS, "pad_token_id": _WORDS}
    b.node("GreedySearch", inputs, [tokens], domain="com.microsoft", decoder=graph, **ends)
    return tokens
