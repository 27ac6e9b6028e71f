"""One attention block, with one part at a time spelled in another way."""

import re

import numpy as np
import onnx
import pytest

from tests.passes.fusion.support import TARGETS, attention_count, check_text
from tests.support import cases, command, judge

CONSTANTS = [
    *(f"float[8,8] w{name} = random" for name in "qkv"),
    *(f"float[8,4] {name} = random" for name in ("narrow_k", "narrow_v")),
    *(f"float[8,2] {name} = random" for name in ("single_k", "single_v")),
    *("float[8] bq = random", "float[8,24] packed = random", "float[8,16] wide = random"),
    *("float scale = {0.3}", "float zero = {0}", "float one = {1}", "float minus = {-1}"),
    *("float cap = {2}", "float high_cap = {50}", "float slight = {-5}"),
    *("float lowest = {-3.4e38}", "float infinite = {-inf}", "float old = {-10000}"),
    *("int64 i0 = {0}", "int64 i1 = {1}", "int64 i2 = {2}"),
    *(f"int64[1] axis{axis} = {{{axis}}}" for axis in range(4)),
    *("int64[2] axes12 = {1, 2}", "int64[3] thirds = {8, 8, 8}", "int64[1] open = {-1}"),
    *(f"int64[4] heads{n} = {{0, 0, {n}, 2}}" for n in (1, 2, 4)),
    *("int64[4] big_heads = {0, 0, 4, 4}", "int64[3] join = {0, 0, 8}"),
    *("int64[3] wide_join = {0, 0, 16}", "int64[5] twice = {1, 1, 2, 1, 1}"),
    *("int64[4] tiled = {1, 2, 1, 1}", "int64[4] regroup = {0, 4, -1, 2}"),
    "int64[4] mixed = {0, 0, 2, 4}",
]


def split(name, heads="heads4", perm="0, 2, 1, 3", to=None):
    return f"""{name}4 = Reshape ({name}, {heads})
               {to or name + "h"} = Transpose <perm = [{perm}]> ({name}4)"""


def project(name, weight, source="x", **how):
    return f"{name} = MatMul ({source}, {weight})\n" + split(name, **how)


def repeat(name, to):
    return f"""{to}5 = Unsqueeze ({name}, axis2)
               {to}e = Expand ({to}5, twice)
               {to} = Reshape ({to}e, regroup)"""


def fold(name):
    """Batch and heads become one axis."""
    return f"""{name}_tail = Shape <start = 2> ({name})
               {name}_target = Concat <axis = 0> (open, {name}_tail)
               {name}3 = Reshape <allowzero = 1> ({name}, {name}_target)"""


TRANSPOSE_KEYS = "kt = Transpose <perm = [0, 1, 3, 2]> (kh)"
PLAIN = {
    "inputs": "",
    "outputs": "",
    "query": "q0 = MatMul (x, wq)\n q = Add (q0, bq)\n" + split("q"),
    "key": project("k", "wk", perm="0, 2, 3, 1", to="kt"),
    "value": project("v", "wv"),
    "scores": "product = MatMul (qh, kt)\n scores = Mul (product, scale)",
    "mask": "masked = Identity (scores)",
    "weights": "weights = Softmax (masked)",
    "result": "heads = MatMul (weights, vh)",
    "merge": "apart = Transpose <perm = [0, 2, 1, 3]> (heads)\n y = Reshape (apart, join)",
    "y": "float[B,S,8] y",
    "feed": "",
}


def block(**parts):
    parts = PLAIN | parts
    order = ("query", "key", "value", "scores", "mask", "weights", "result", "merge")
    body = "\n".join(parts[name] for name in order)
    words = set(re.findall(r"\w+", body))
    constants = ", ".join(it for it in CONSTANTS if it.split()[1] in words)
    signature = f"(float[B,S,8] x{parts['inputs']}) => ({parts['y']}{parts['outputs']})"
    return f"g {signature} <{constants}> {{\n{body}\n}}"


def check(parts, target, folder, expect):
    feed = parts.get("feed", "")
    return check_text(block(**parts), folder, args=TARGETS[target], expect=expect, feed=feed)


def fused_node(model):
    (node,) = (it for it in model.graph.node if it.op_type.endswith("Attention"))
    return node


def added(shape):
    return {"inputs": f", float[{shape}] bias", "mask": "masked = Add (bias, scores)"}


def compared(op, hide="masked = Where (seen, scores, lowest)", offset="i0"):
    return {
        "mask": f"""length = Shape <start = 1, end = 2> (x)
                    count = Squeeze (length)
                    columns = Range (i0, count, i1)
                    shifted = Add (columns, {offset})
                    rows = Unsqueeze (shifted, axis1)
                    seen = {op}
                    {hide}"""
    }


def capped(cap):
    return {
        "scores": f"""product = MatMul (qh, kt)
                      small = Div (product, {cap})
                      tanh = Tanh (small)
                      scores = Mul (tanh, {cap})"""
    }


def padded(mask):
    return {
        "inputs": ", bool[B,S] keep",
        "mask": "seen = Unsqueeze (keep, axes12)\n" + mask,
        "feed": "keep = (rng.random((B, S)) < 0.5) | (np.arange(S) == S // 2)",
    }


def cached(heads, weights=("wk", "wv"), after=""):
    shape = f"float[B,{heads},P,2]"
    names = ("all_k", "all_v") if after else ("kh", "vh")
    return {
        "inputs": f", {shape} past_k, {shape} past_v, float[B,1,S,T] bias",
        "outputs": "".join(f", float[B,{heads},T,2] {name}" for name in names),
        "key": project("k", weights[0], heads=f"heads{heads}", to="new_k")
        + f"\n{names[0]} = Concat <axis = 2> (past_k, new_k)",
        "value": project("v", weights[1], heads=f"heads{heads}", to="new_v")
        + f"\n{names[1]} = Concat <axis = -2> (past_v, new_v)\n{after}\n{TRANSPOSE_KEYS}",
        "mask": "masked = Add (scores, bias)",
        "feed": f"""past_k = rng.normal(size=(B, {heads}, run, 2))
past_v = rng.normal(size=(B, {heads}, run, 2))
bias = rng.normal(size=(B, 1, S, run + S))""",
    }


GUARD = """raw = Softmax (masked)
           empty = IsNaN (raw)
           weights = Where (empty, zero, raw)"""
CAUSAL = compared("LessOrEqual (columns, rows)")
PADDING = padded("bias = Where (seen, zero, infinite)\n masked = Add (scores, bias)")
GROUPED_CACHE = cached(
    2, ("narrow_k", "narrow_v"), repeat("all_k", "kh") + "\n" + repeat("all_v", "vh")
)
NARROW = {
    "key": project("k", "narrow_k", heads="heads2", to="few_k"),
    "value": project("v", "narrow_v", heads="heads2", to="few_v"),
}
GROUPED = {
    "key": f"{NARROW['key']}\n{repeat('few_k', 'kh')}\n{TRANSPOSE_KEYS}",
    "value": f"{NARROW['value']}\n{repeat('few_v', 'vh')}",
}
FOLDED = {
    "scores": f"{fold('qh')}\n{fold('kt')}\n scores = MatMul (qh3, kt3)",
    "result": f"""{fold("vh")}
                  heads3 = MatMul (weights, vh3)
                  split_shape = Shape (qh)
                  heads = Reshape <allowzero = 1> (heads3, split_shape)""",
}

SPELLINGS = {
    "plain": {},
    "packed projections": {
        "query": "all = MatMul (x, packed)\n q, k, v = Split <axis = -1> (all, thirds)\n"
        + split("q"),
        "key": split("k", perm="0, 2, 3, 1", to="kt"),
        "value": split("v"),
        **PADDING,
    },
    "scale before the split": {
        "query": "q0 = MatMul (x, wq)\n q = Mul (scale, q0)\n" + split("q"),
        "scores": "scores = MatMul (qh, kt)",
    },
    "scale on both sides": {
        "scores": "qs = Mul (qh, scale)\n ks = Div (kt, scale)\n scores = MatMul (qs, ks)"
    },
    "scale after the mask": added("B,4,S,S")
    | {"weights": "late = Mul (masked, scale)\n weights = Softmax (late)"},
    "keys transposed in three axes": {
        "key": f"""{project("k", "wk")}
                   {fold("kh")}
                   kt3 = Transpose <perm = [0, 2, 1]> (kh3)
                   front = Shape <end = 2> (kh)
                   back = Shape <start = 1> (kt3)
                   target = Concat <axis = 0> (front, back)
                   kt = Reshape <allowzero = 1> (kt3, target)"""
    },
    "heads interleaved with their elements": {
        "query": project("q", "wq", heads="mixed", perm="0, 3, 1, 2")
    },
    "batch and heads in one axis": FOLDED,
    "a mask for each of batch and heads in one axis": FOLDED
    | {"inputs": ", float[B,4,S,S] bias", "mask": fold("bias") + "\n masked = Add (scores, bias3)"},
    "sizes left open while batch and heads are apart": FOLDED
    | {
        "inputs": ", float[B,1,1,T] bias",
        "mask": """sizes = Shape <end = 3> (qh)
                   target = Concat <axis = 0> (sizes, open)
                   scores4 = Reshape (scores, target)
                   biased = Add (scores4, bias)
                   old_shape = Shape (scores)
                   masked = Reshape (biased, old_shape)""",
        "feed": "bias = rng.normal(size=(B, 1, 1, S))",
    },
    "the number of heads left open": {
        "query": """q0 = MatMul (x, wq)
                    q = Unsqueeze (q0, axis1)
                    tokens = Shape <end = 2> (x)
                    target = Concat <axis = 0> (tokens, open, axis2)
                    """
        + split("q", heads="target")
    },
    "Einsum": {
        "scores": 'scores = Einsum <equation = "...qhd,...khd->...hqk"> (q4, k4)',
        "result": 'apart = Einsum <equation = "bkhd, bhqk -> bqhd"> (v4, weights)',
        "merge": "y = Reshape (apart, join)",
    },
    "one head without an axis": {
        "query": "qh = MatMul (x, wq)",
        "key": "k = MatMul (x, wk)\n kt = Transpose <perm = [0, 2, 1]> (k)",
        "value": "vh = MatMul (x, wv)",
        "merge": "y = Identity (heads)",
        **added("B,1,S"),
    },
    "heads that stay split": {"merge": "y = Relu (heads)", "y": "float[B,4,S,2] y"},
    "wider values": {
        "value": project("v", "wide", heads="big_heads"),
        "merge": PLAIN["merge"].replace("join", "wide_join"),
        "y": "float[B,S,16] y",
        **PADDING,
    },
    "cross-attention": {
        "inputs": ", float[B,T,8] memory, float[B,1,1,T] bias",
        "key": project("k", "wk", "memory", perm="0, 2, 3, 1", to="kt"),
        "value": project("v", "wv", "memory"),
        "mask": "masked = Add (scores, bias)",
    },
    "keys and values that are given split": {
        "inputs": ", float[B,4,T,2] kh, float[B,4,T,2] vh",
        "key": TRANSPOSE_KEYS,
        "value": "",
    },
    **{f"bias [{shape}]": added(shape) for shape in ("B,1,1,S", "1,4,S,S", "S,S", "S", "4,1,1")},
    "a bias that is subtracted": added("S,S") | {"mask": "masked = Sub (scores, bias)"},
    "padding": PADDING,
    "padding by Where": padded("hidden = Not (seen)\n masked = Where (hidden, old, scores)"),
    "padding by arithmetic": padded(
        """kept = Cast <to = 1> (seen)
           hidden = Sub (one, kept)
           bias = Mul (hidden, lowest)
           masked = Add (scores, bias)"""
    ),
    "causal": CAUSAL,
    "causal, by the hidden part": compared(
        "Less (rows, columns)", "masked = Where (seen, old, scores)"
    ),
    "one step past causal": compared("LessOrEqual (columns, rows)", offset="i1"),
    "against the causal direction": compared("GreaterOrEqual (columns, rows)"),
    "a sliding window with a position bias": compared(
        """LessOrEqual (columns, rows)
           first = Sub (rows, i2)
           near = Greater (columns, first)
           window = And (seen, near)""",
        "biased = Add (scores, bias)\n masked = Where (window, biased, lowest)",
    )
    | {"inputs": ", float[1,4,S,S] bias"},
    "the NaN guard": PADDING | {"weights": GUARD},
    "clamped scores": added("S,S")
    | {"weights": "safe = Max (masked, lowest)\n weights = Softmax (safe)"},
    "the maximum subtracted": {
        "weights": """top = ReduceMax <axes = [-1]> (masked)
                      safe = Sub (masked, top)
                      weights = Softmax (safe)"""
    },
    "a cache": cached(4),
    "a mask cut to the length of the cache": cached(4)
    | {
        "mask": """total = Shape <start = 2, end = 3> (kh)
                   cut = Slice (bias, axis0, total, axis3)
                   masked = Add (scores, cut)"""
    },
    "a mask computed from the cache": cached(4)
    | {"mask": "bias2 = ReduceMax <axes = [2, 3]> (vh)\n masked = Add (scores, bias2)"},
    "grouped heads": GROUPED,
    "grouped heads with a bias for each": GROUPED | added("1,4,S,S"),
    "grouped heads with a cache": GROUPED_CACHE,
    "heads repeated in turn": {
        "key": f"{NARROW['key']}\n kh = Tile (few_k, tiled)\n{TRANSPOSE_KEYS}",
        "value": f"{NARROW['value']}\n vh = Tile (few_v, tiled)",
    },
    "one key head, broadcast": {
        "key": project("k", "single_k", heads="heads1", perm="0, 2, 3, 1", to="kt"),
        "value": project("v", "single_v", heads="heads1"),
    },
    "groups as a fifth axis": {
        **NARROW,
        "scores": """length = Shape <start = 1, end = 2> (x)
                     batch = Shape <end = 1> (x)
                     grouped = Concat <axis = 0> (batch, axis2, axis2, length, axis2)
                     q5 = Reshape <allowzero = 1> (qh, grouped)
                     k5 = Unsqueeze (few_k, axis2)
                     kt = Transpose <perm = [0, 1, 2, 4, 3]> (k5)
                     scores = MatMul (q5, kt)""",
        "result": """v5 = Unsqueeze (few_v, axis2)
                     heads5 = MatMul (weights, v5)
                     split_shape = Shape (qh)
                     heads = Reshape <allowzero = 1> (heads5, split_shape)""",
        **added("B,1,1,S,S"),
    },
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", SPELLINGS)
def test_spelling(name, target, tmp_path):
    result = check(SPELLINGS[name], target, tmp_path, "Softmax=0")
    assert attention_count(judge.operators(result)) == 1


def test_soft_capping(tmp_path):
    check(capped("cap"), "ort-cpu", tmp_path, "Softmax=0 Tanh=0 Attention=1")


@pytest.mark.parametrize(
    ("cap", "target", "summary"),
    [
        ("high_cap", "onnx", "needs ONNX Runtime 1.27 or later"),
        ("high_cap", "ort-cpu", "needs ONNX Runtime 1.27 or later"),
        ("cap", "onnx", "--opset 27 would fuse 1 Attention"),
        ("cap", "ort-cpu", "needs ONNX Runtime 1.32 or later, for opset 27"),
    ],
)
def test_soft_capping_before_a_mask_is_right_wherever_it_loads(cap, target, summary, tmp_path):
    parts = capped(cap) | PADDING
    onnx.save(cases.Case("", block(**parts), []).model(), tmp_path / "in.onnx")
    job = [tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", *TARGETS[target].split()]
    assert summary in command.run("optimize", *job).stdout
    if "1.32" not in summary or judge.is_newer_than("1.31"):
        check(parts, target, tmp_path, "Softmax=1" if "would fuse" in summary else "Attention=1")


def test_the_summary_counts_the_blocks_that_stay(tmp_path):
    def summary(parts):
        onnx.save(cases.Case("", block(**parts), []).model(), tmp_path / "in.onnx")
        job = [tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--target", "ort-cpu"]
        return command.run("optimize", *job).stdout

    assert "1 attention block stays unfused" in summary({"outputs": ", float[B,4,S,S] weights"})
    assert "unfused" not in summary({})


LOOK_ALIKES = {
    "not over the last axis": {"weights": "weights = Softmax <axis = 2> (masked)"},
    "the scores are used elsewhere": {"outputs": ", float[B,4,S,S] product"},
    "the weights are used elsewhere": {"outputs": ", float[B,4,S,S] weights"},
    "do not go straight into": {"weights": "raw = Softmax (masked)\n weights = Mul (raw, raw)"},
    "does not come from a product": {"mask": "masked = Relu (scores)"},
    "a value that does not hide them": padded("masked = Where (seen, scores, slight)"),
    "the scale is not positive": {"mask": "masked = Div (scores, slight)"},
    "the scores are clamped": {"mask": "masked = Max (scores, minus)"},
    "capped after they are masked": added("S,S")
    | {"weights": "tanh = Tanh (masked)\n weights = Softmax (tanh)"},
    "may be larger than the scores": {
        "query": project("q", "single_k", heads="heads1"),
        "key": project("k", "single_v", heads="heads1", perm="0, 2, 3, 1", to="kt"),
        **added("1,4,S,S"),
    },
    "shared by the batch": {"inputs": ", float[1,4,2,S] kt", "key": ""},
    "the same batch size": {
        "inputs": ", float[C,4,2,S] kt",
        "key": "",
        "feed": "kt = rng.normal(size=(1, 4, 2, S))",
    },
}


@pytest.mark.parametrize("reason", LOOK_ALIKES)
def test_look_alike_is_left_and_explained(reason, tmp_path):
    check(LOOK_ALIKES[reason], "ort-cpu", tmp_path, "Softmax=1 Attention=0 MultiHeadAttention=0")
    arguments = ["-o", tmp_path / "again.onnx", "--opset", 23, "--explain"]
    lines = command.run("optimize", tmp_path / "in.onnx", *arguments).stdout.splitlines()
    (line,) = (it for it in lines if "not fused" in it)
    assert "Softmax" in line
    assert reason in line


def test_an_einsum_that_is_no_batched_product_stays(tmp_path):
    parts = {"scores": 'scores = Einsum <equation = "bqhd,bkgd->bhqk"> (q4, k4)'}
    check(parts, "ort-cpu", tmp_path, "Einsum=1 Softmax=1")


def test_an_axis_by_default_means_another_before_opset_13(tmp_path):
    check_text(block(), tmp_path, opset="12", args="--target ort-cuda", expect="Softmax=1")


@pytest.mark.parametrize(
    ("name", "claimed"),
    [("causal", True), ("causal, by the hidden part", True), ("one step past causal", False)],
)
def test_causal_is_claimed_only_where_proven(name, claimed, tmp_path):
    node = fused_node(check(SPELLINGS[name], "onnx", tmp_path, "Attention=1"))
    assert any(it.name == "is_causal" for it in node.attribute) == claimed
    assert len(node.input) == (3 if claimed else 4)


@pytest.mark.parametrize(
    ("name", "claimed"),
    [("padding", True), ("padding by arithmetic", True), ("bias [B,1,1,S]", False)],
)
def test_padding_is_claimed_only_where_proven(name, claimed, tmp_path):
    node = fused_node(check(SPELLINGS[name], "ort-cpu", tmp_path, "Attention=1 MatMul=0"))
    assert bool(node.input[3]) == claimed


def test_a_mask_that_hides_nothing_goes(tmp_path):
    parts = compared("GreaterOrEqual (rows, i0)")
    check(parts, "ort-cpu", tmp_path, "only MatMul Add MatMul MatMul MultiHeadAttention")


@pytest.mark.parametrize("target", ["onnx", "ort-cpu"])
@pytest.mark.parametrize(
    "name", ["grouped heads with a cache", "a mask cut to the length of the cache"]
)
def test_the_operator_keeps_the_cache(name, target, tmp_path):
    result = check(SPELLINGS[name], target, tmp_path, "Transpose=0 Reshape=0")
    assert fused_node(result).output[1:] == [it.name for it in result.graph.output[1:]]


def optimized(text, folder, *arguments):
    onnx.save(cases.Case("", text, []).model(), folder / "in.onnx")
    done = command.run("optimize", folder / "in.onnx", "-o", folder / "out.onnx", *arguments)
    return onnx.load(folder / "out.onnx"), done.stdout


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("parts", [PADDING, added("B,1,1,S")])
def test_a_guarded_row_with_nothing_to_see_stays_finite(parts, target, tmp_path):
    model, _ = optimized(block(**parts, weights=GUARD), tmp_path, *TARGETS[target].split())
    assert attention_count(judge.operators(model)) == 1
    feeds = {
        "x": np.ones((1, 3, 8), np.float32),
        "keep": np.zeros((1, 3), bool),
        "bias": np.full((1, 1, 1, 3), -np.inf, np.float32),
    }
    session = judge.session(tmp_path / "out.onnx")
    (y,) = session.run(None, {it.name: feeds[it.name] for it in session.get_inputs()})
    assert np.isfinite(y).all()


@pytest.mark.parametrize("target", TARGETS)
def test_half_precision_with_a_float_softmax(target, tmp_path):
    parts = {
        "inputs": ", float16[B,4,S,2] qh, float16[B,4,2,S] kt, float16[B,4,S,2] vh"
        ", float[S,S] bias",
        **dict.fromkeys(("query", "key", "value"), ""),
        "scores": "product = MatMul (qh, kt)\n scores = Cast <to = 1> (product)",
        "mask": "masked = Add (scores, bias)",
        "weights": "raw = Softmax (masked)\n weights = Cast <to = 10> (raw)",
        "y": "float16[B,S,8] y",
    }
    feed = "bias = np.triu(np.full((S, S), -3e38), 1)"
    args = TARGETS[target]
    check_text(block(**parts), tmp_path, args=args, expect="Softmax=0", feed=feed, tolerance="3e-3")


def test_the_summary_says_what_a_higher_opset_would_fuse(tmp_path):
    model, summary = optimized(block(), tmp_path)
    assert judge.operators(model)["Softmax"] == 1
    assert "--opset 23 would fuse 1 Attention" in summary
    assert "not fused" not in summary


@pytest.mark.parametrize("target", TARGETS)
def test_projections_are_packed(target, tmp_path):
    result = check(PADDING, target, tmp_path, "MatMul=1" if target == "onnx" else "MatMul=0")
    assert [it.dims for it in result.graph.initializer if len(it.dims) == 2] == [[8, 24]]


def test_a_weight_with_another_use_is_not_copied(tmp_path):
    parts = PADDING | {
        "merge": PLAIN["merge"] + "\n z = MatMul (y, wq)",
        "outputs": ", float[B,S,8] z",
    }
    check(parts, "ort-cpu", tmp_path, "MatMul=4 MultiHeadAttention=1")


def test_weights_that_are_to_be_quantized_stay_in_products(tmp_path):
    arguments = ["--target", "ort-cpu", "--int8", "--min-elements", 0]
    model, _ = optimized(block(**added("S,S")), tmp_path, *arguments)
    assert judge.operators(model)["MultiHeadAttention"] == 1
    matrices = [it for it in model.graph.initializer if list(it.dims) == [8, 8]]
    assert [it.data_type for it in matrices] == [onnx.TensorProto.INT8] * 3
