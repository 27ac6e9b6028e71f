"""--for-generation on a decoder that is varied one part at a time."""

import json

import onnx
import pytest

from tests.passes.generation import decoder, support
from tests.support import command, judge

NO_POSITIONS = {"inputs": "int64[B,T] attention_mask,"}


def window(size):
    return {
        "constants": f", int64 width = {{{size}}}",
        "rule": "causal = GreaterOrEqual (distance, i0) recent = Less (distance, width) "
        "near = And (causal, recent)",
    }


def rotary(angles="angles = Mul (position, speeds)", positions="position_ids", interleaved=False):
    """Turns the pairs by `angles`, which is [B or 1, 1, S, 8]."""
    halves = "{0}a, {0}b = Split <axis = 3, num_outputs = 2> ({0}h)"
    join = "{0}r = Concat <axis = 3> ({0}1, {0}2)"
    if interleaved:
        halves = (
            "{0}a = Slice ({0}h, axis0, end, last, two) {0}b = Slice ({0}h, axis1, end, last, two)"
        )
        join = (
            "{0}3 = Unsqueeze ({0}1, last) {0}5 = Unsqueeze ({0}2, last) "
            "{0}6 = Concat <axis = 4> ({0}3, {0}5) {0}r = Reshape ({0}6, flat)"
        )
    turn = f"""{halves}
        {{0}}ac = Mul ({{0}}a, cos) {{0}}bs = Mul ({{0}}b, sin) {{0}}1 = Sub ({{0}}ac, {{0}}bs)
        {{0}}bc = Mul ({{0}}b, cos) {{0}}as = Mul ({{0}}a, sin) {{0}}2 = Add ({{0}}bc, {{0}}as)
        {join}"""
    return {
        "constants": ", float[8] speeds = positive, int64[2] axes13 = {1, 3}, int64[1] end = {16}, "
        "int64[1] last = {-1}, int64[1] two = {2}, int64[4] flat = {0, 0, 0, 16}",
        "places": "shared = Unsqueeze (steps, axis0) place = Gather (places, i0)",
        "rotation": f"""whole = Cast <to = 1> ({positions}) position = Unsqueeze (whole, axes13)
            {angles} cos = Cos (angles) sin = Sin (angles) {turn.format("q")} {turn.format("k")}""",
    }


# The parts, and the attributes that attention must get.
SERVED = {
    "plain": ({}, {}),
    "a window": (window(3), {"local_window_size": 3}),
    "a wide window": (window(70), {"local_window_size": 70}),
    "a cap": (
        {"scores": "small = Tanh (scaled) scores = Where (seen, small, lowest)"},
        {"softcap": 1},
    ),
    "no mask": ({"inputs": "int64[B,S] position_ids,", "padding": "seen = Identity (near)"}, {}),
    "positions from the cache": (NO_POSITIONS | {"places": "place = Gather (places, steps)"}, {}),
    "positions for the whole batch": (
        {
            "inputs": "int64[B,T] attention_mask, int64[S] cache_position,",
            "places": "place = Gather (places, cache_position)",
        },
        {},
    ),
    "a sliced table": (
        NO_POSITIONS
        | {
            "places": "first = Unsqueeze (past, axis0) end = Unsqueeze (total, axis0) "
            "place = Slice (places, first, end)"
        },
        {},
    ),
    "queries that grow with their position": (
        {"rotation": "at = Cast <to = 1> (rows) qr = Mul (qh, at) kr = Identity (kh)"},
        {},
    ),
    "a mask of booleans": ({"inputs": "bool[B,T] attention_mask, int64[B,S] position_ids,"}, {}),
    "other names": ({"tokens": "x0"}, {}),
    "rotary": (rotary(), {"do_rotary": 1}),
    "rotary of neighbours": (rotary(interleaved=True), {"do_rotary": 1, "rotary_interleaved": 1}),
    "rotary from the cache": (rotary(positions="shared") | NO_POSITIONS, {"do_rotary": 1}),
    "fused already": (
        {
            "opset": 23,
            "attention": "mixed = Attention <scale = 0.05> (qr, new_k, new_v, seen)",
        },
        {},
    ),
    "a head that looks across tokens": (
        {
            "head": "all = MatMul (out, head) flip = Transpose (all) same = Tanh (flip) "
            "again = Softmax <axis = 0> (same) logits = Transpose (again)"
        },
        {},
    ),
}


def build(folder, parts, *flags, status=0):
    source, output = decoder.write(folder / "in.onnx", **parts), folder / "out.onnx"
    done = command.run("optimize", source, "-o", output, "--for-generation", *flags, status=status)
    return source, output, done


def attention_of(path):
    (node,) = (it for it in onnx.load(path).graph.node if it.op_type == "GroupQueryAttention")
    return node, {it.name: onnx.helper.get_attribute_value(it) for it in node.attribute}


@pytest.mark.parametrize("name", SERVED)
def test_serves(name, tmp_path):
    parts, wanted = SERVED[name]
    source, output, done = build(tmp_path, parts, "--verify")
    attributes = attention_of(output)[1]
    for usual in ("num_heads", "kv_num_heads", "scale"):
        del attributes[usual]
    assert attributes == wanted
    assert "padding only on the right of its prompts" in done.stdout
    support.assert_same_logits(source, output)


def test_has_the_customary_interface(tmp_path):
    output = build(tmp_path, {"tokens": "x0"})[1]
    session = judge.session(output)
    caches = [f"0.{it}" for it in ("key", "value")]
    inputs = ["input_ids", "attention_mask", *(f"past_key_values.{it}" for it in caches)]
    assert [it.name for it in session.get_inputs()] == inputs
    assert [it.name for it in session.get_outputs()] == [
        "logits",
        *(f"present.{it}" for it in caches),
    ]
    assert session.get_outputs()[0].shape == ["B", 1, 32]
    node = attention_of(output)[0]
    assert node.input[1:3] == ["", ""], "one product gives queries, keys and values"


def test_verifies_a_model_whose_names_say_nothing(tmp_path):
    source = decoder.write(
        tmp_path / "in.onnx",
        inputs="int64[B,U] mask, int64[B,S] position_ids,",
        padding="real2 = Cast <to = 9> (mask) real = Unsqueeze (real2, axes12) "
        "seen = And (near, real)",
    )
    job = [source, "-o", tmp_path / "out.onnx", "--for-generation", "--verify"]
    assert command.report("optimize", *job)["verification"]["verdict"] == "match"


def test_picks_the_last_token_before_the_products_after_attention(tmp_path):
    output = build(tmp_path, {})[1]
    result = attention_of(output)[0].output[0]
    assert [it.op_type for it in onnx.load(output).graph.node if result in it.input] == ["GatherND"]


def test_another_output_keeps_all_its_tokens(tmp_path):
    source, output, _ = build(tmp_path, {"outputs": ", float[B,S,8] out"})
    assert judge.session(output).get_outputs()[-1].shape == ["B", "S", 8]
    support.assert_same_logits(source, output)


def test_angles_that_change_with_the_length_are_not_tabulated(tmp_path):
    angles = "top = ReduceMax (position) slow = Mul (speeds, top) angles = Mul (position, slow)"
    source, output, _ = build(tmp_path, rotary(angles), "--context-length", 32)
    assert "do_rotary" not in attention_of(output)[1]
    support.assert_same_logits(source, output, support.PROMPTS[:1])


@pytest.mark.parametrize(
    ("parts", "flags", "config", "length"),
    [
        ({}, [], None, 80),
        (rotary(), [], None, 8192),
        (rotary(), [], {"max_position_embeddings": 100}, 100),
        (rotary(), ["--context-length", 50], {"max_position_embeddings": 100}, 50),
    ],
)
def test_context_length(parts, flags, config, length, tmp_path):
    if config:
        (tmp_path / "config.json").write_text(json.dumps(config))
    assert f"up to {length} tokens" in build(tmp_path, parts, *flags)[2].stdout


def also_seeing(condition, constants):
    return {
        "constants": constants,
        "rule": f"causal = GreaterOrEqual (distance, i0) {condition} near = Or (causal, more)",
    }


NOT_CAUSAL = "neither causal nor a sliding window"
REFUSED = {
    "the whole prompt": ({"rule": "near = Less (columns, total)"}, NOT_CAUSAL),
    "one token ahead": (
        also_seeing("more = Equal (distance, back1)", ", int64 back1 = {-1}"),
        NOT_CAUSAL,
    ),
    "a prefix": (also_seeing("more = Less (columns, i2)", ""), NOT_CAUSAL),
    "ahead, only late": (
        also_seeing("more = Equal (rows, late)", ", int64 late = {61}"),
        NOT_CAUSAL,
    ),
    "chunks": (
        {
            "constants": ", int64 chunk = {48}",
            "rule": "causal = GreaterOrEqual (distance, i0) mine = Div (rows, chunk) "
            "its = Div (columns, chunk) same = Equal (mine, its) near = And (causal, same)",
        },
        NOT_CAUSAL,
    ),
    "a window and the first token": (
        window(40)
        | {
            "rule": "causal = GreaterOrEqual (distance, i0) recent = Less (distance, width) "
            "first = Less (columns, i1) kept = Or (recent, first) near = And (causal, kept)"
        },
        NOT_CAUSAL,
    ),
    "a bias": (
        {
            "scores": "far = Cast <to = 1> (distance) biased = Sub (scaled, far) "
            "scores = Where (seen, biased, lowest)"
        },
        "adds a bias",
    ),
    "a mask from the tokens": (
        {
            "padding": "top = ReduceMax <keepdims = 0> (input_ids) any = Greater (top, i0) "
            "seen = And (near, any)"
        },
        "depends on the tokens",
    ),
    "odd heads": ({"size": "12"}, "multiples of 8"),
    "another input": (
        {"inputs": "int64[B,T] attention_mask, int64[B,S] position_ids, int64[B,S] segments,"},
        "input 'segments' is none of",
    ),
    "weights as an output": ({"outputs": ", float[B,2,S,T] weights"}, "weights are used elsewhere"),
    "a cache that is read twice": (
        {
            "outputs": ", float peak",
            "head": "peak = ReduceMax <keepdims = 0> (old_v) logits = MatMul (out, head)",
        },
        "'old_v' is also read by ReduceMax",
    ),
    "a scale by the length": (
        {
            "head": "count = Cast <to = 1> (total) less = Div (out, count) "
            "logits = MatMul (less, head)"
        },
        "depends on the length of the cache",
    ),
    "positions beside heads that are folded into the batch": (
        {
            "rotation": "at = Cast <to = 1> (rows) shape = Shape (qh) "
            "tail = Shape <start = 2> (qh) all = Constant <value_ints = [-1]> () "
            "three = Concat <axis = 0> (all, tail) q3 = Reshape (qh, three) q5 = Mul (q3, at) "
            "qr = Reshape (q5, shape) kr = Identity (kh)",
        },
        "depends on the length of the cache",
    ),
    "the last logits alone": (
        {
            "constants": ", int64[1] last = {-1}, int64[1] end = {9999}",
            "head": "one = Slice (out, last, end, axis1) logits = MatMul (one, head)",
            "logits": "float[B,1,32] logits",
        },
        "export the logits of every token",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refuses(name, tmp_path):
    parts, reason = REFUSED[name]
    _, output, done = build(tmp_path, parts, status=3)
    assert "--for-generation can't serve this model" in done.stderr
    assert reason in done.stderr
    assert not output.exists()


def test_refuses_its_own_result(tmp_path):
    output = build(tmp_path, {})[1]
    done = command.run(
        "optimize", output, "-o", tmp_path / "again.onnx", "--for-generation", status=3
    )
    assert "built for generation already" in done.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--for-generation --target onnx", "leave --target out"),
        ("--target onnx --for-generation", "leave --target out"),
        ("--for-generation --opset 21", "needs opset 23"),
        ("--for-generation --skip adapt-attention", "that --for-generation needs"),
        ("--context-length 64", "does nothing without --for-generation"),
    ],
)
def test_flags_that_do_not_go_together(flags, message, tmp_path):
    source = decoder.write(tmp_path / "in.onnx")
    done = command.run("optimize", source, "-o", tmp_path / "out.onnx", *flags.split(), status=2)
    assert message in done.stderr


@pytest.mark.parametrize(("name", "value"), [("local_window_size", 21), ("scale", 0.06)])
def test_verify_catches_a_fault_in_a_later_step(name, value, tmp_path):
    source, output, _ = build(tmp_path, window(20))
    verdict = command.report("verify", source, output)
    assert verdict["outputs"][0]["top1_agreement"] == 1
    assert "generation after 9, 4, 6 tokens" in verdict["samples"]
    model = onnx.load(output)
    (node,) = (it for it in model.graph.node if it.op_type == "GroupQueryAttention")
    (attribute,) = (it for it in node.attribute if it.name == name)
    attribute.CopyFrom(onnx.helper.make_attribute(name, value))
    onnx.save(model, output)
    assert "generation after" in command.run("verify", source, output, status=1).stdout
