"""The subgraphs of another domain's operator keep their interface, and can read what they read."""

import numpy as np
import onnx
import pytest

from tests.support import command, judge

FEEDS = {"input_ids": np.int32([[1, 2], [3, 0]])}


def search(result, declared="", start="hidden = Gather (table, input_ids)", head="head"):
    return f"""
    {result} = com.microsoft.GreedySearch <eos_token_id = 99, pad_token_id = 99, model_type = 0,
      decoder = step (int32[B,S] input_ids, int32[B,S] position_ids, int32[B,T] attention_mask,
                      float[2,B,1,P,32] past_0)
        => (float[B,S,16] logits, float[2,B,1,T,32] present_0)
        <float[16,32] table, {declared} int64[2] axes = {{0, 2}}> {{
          {start}
          logits = MatMul (hidden, {head})
          key = Unsqueeze (hidden, axes)
          pair = Concat <axis = 0> (key, key)
          present_0 = Concat <axis = 3> (past_0, pair)
      }}> (input_ids, length)"""


def weight(name, rows, columns, seed):
    values = np.random.default_rng(seed).normal(size=rows * columns).round(2)
    return f"float[{rows},{columns}] {name} = {{{', '.join(map(str, values))}}}"


HEAD = "float[32,16] head,"
OWN_HEAD = weight("own", 32, 16, 2) + ","
BODIES = {
    "siblings share names": search("a", HEAD)
    + search("b", OWN_HEAD, head="own")
    + "y = Add (a, b)",
    "equal weights move out": search("a", OWN_HEAD, head="own")
    + search("b", OWN_HEAD, head="own")
    + "y = Add (a, b)",
    "a captured value is folded": "turned = Transpose (table)"
    + search("y", "float[32,16] turned,", head="turned"),
    "an alias of the hidden input": "prompt = Identity (input_ids)"
    + search(
        "y",
        HEAD + "int32[?,?] prompt,",
        """top = ReduceMax <keepdims = 0> (prompt) ids = Sub (top, input_ids)
           size = Abs (ids) hidden = Gather (table, size)""",
    ),
    "a cast that hides the same": "prompt = Cast <to = 6> (input_ids)"
    + search(
        "y",
        HEAD + "int32[?,?] prompt,",
        """top = ReduceMax <keepdims = 0> (prompt) ids = Sub (top, input_ids)
           size = Abs (ids) hidden = Gather (table, size)""",
    ),
}
FLAGS = ["", "--opset 13", "--opset 21", "--target ort-cpu", "--verify"]


def model_of(body, functions=""):
    return onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1, "local" : 1]>
        g (int32[B,S] input_ids) => (int32[B,6] y)
        <int32[1] length = {{6}}, {weight("table", 16, 32, 0)}, {weight("head", 32, 16, 1)}>
        {{ {body} }} {functions}"""
    )


def steps(model):
    nodes = [it for it in judge.all_nodes(model.graph) if it.op_type == "GreedySearch"]
    graphs = [it.g for node in nodes for it in node.attribute if it.HasField("g")]
    return [[(it.name, it.type) for it in (*graph.input, *graph.output)] for graph in graphs]


def optimize(original, tmp_path, *flags):
    onnx.save(original, tmp_path / "in.onnx")
    done = command.run("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", *flags)
    assert "still found work" not in done.stderr
    return onnx.load(tmp_path / "out.onnx")


def tokens(model, feeds=FEEDS, optimized=False):
    return judge.session(model.SerializeToString(), optimized).run(None, feeds)[0].tolist()


@pytest.mark.parametrize("flags", FLAGS)
@pytest.mark.parametrize("name", BODIES)
def test_a_search_gives_the_same_tokens(name, flags, tmp_path):
    original = model_of(BODIES[name])
    result = optimize(original, tmp_path, *flags.split())
    assert steps(result) == steps(original)
    assert tokens(result) == tokens(result, optimized=True) == tokens(original)


def test_renaming_the_models_input_leaves_the_steps(tmp_path):
    original = model_of(BODIES["an alias of the hidden input"])
    result = optimize(original, tmp_path, "--rename", "input_ids=position_ids", "--verify")
    assert steps(result) == steps(original)
    assert tokens(result, {"position_ids": FEEDS["input_ids"]}) == tokens(original)


def test_a_search_in_a_function_keeps_its_names(tmp_path):
    plain = model_of(search("y", HEAD))
    function = f"""<domain: "local", opset_import: ["" : 17, "com.microsoft" : 1]>
        Generate (input_ids, length, table, head) => (y) {{ {search("y", HEAD)} }}"""
    call = "y = local.Generate (input_ids, length, table, head)"
    result = optimize(model_of(call, function), tmp_path)
    assert steps(result) == steps(plain)
    assert tokens(result) == tokens(plain)
