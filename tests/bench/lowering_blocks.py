"""Small models of one block each, in every form that a lowering could choose."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import numpy_helper

from tests.bench.harness import Arrays

Shapes = dict[str, tuple[int, ...]]

_HEAD = 64
_HEADER = '<ir_version: 10, opset_import: ["": 23, "com.microsoft": 1]>'


@dataclass(frozen=True)
class Block:
    """Each form is ONNX text that computes `y`. Names that start with `ids` hold integers below
    100, those with `mask` ones, and those with `codes` bytes."""

    title: str
    inputs: Shapes
    weights: Shapes
    forms: dict[str, str]

    def feeds(self) -> Arrays:
        return {name: _values(name, shape) for name, shape in self.inputs.items()}

    def model(self, form: str) -> onnx.ModelProto:
        text = self.forms[form]
        # A batch of its own for each input keeps the runtime from fusing one form into another.
        inputs = ", ".join(
            f"{'int32' if name.startswith(('ids', 'mask')) else 'float'}"
            f"[{','.join([f'N{name}', *map(str, shape[1:])])}] {name}"
            for name, shape in self.inputs.items()
        )
        outputs = ", ".join(f"float[] {it}" for it in sorted(set(re.findall(r"\by\d?\b", text))))
        model = onnx.parser.parse_model(f"{_HEADER} g ({inputs}) => ({outputs}) {{ {text} }}")
        model.graph.initializer.extend(
            numpy_helper.from_array(_values(name, shape), name)
            for name, shape in self.weights.items()
            if re.search(rf"\b{name}\b", text)
        )
        return model


def _values(name: str, shape: tuple[int, ...]) -> np.typing.NDArray[np.generic]:
    random = np.random.default_rng(0)
    if name.startswith("mask"):
        return np.ones(shape, np.int32)
    if name.startswith(("ids", "codes")):
        return random.integers(0, 100, shape, np.int32 if name.startswith("ids") else np.uint8)
    return random.standard_normal(shape, np.float32) / np.float32(math.sqrt(shape[0]))


def _ints(name: str, *values: int) -> str:
    return f"{name} = Constant <value_ints = {list(values)}> ()\n"


def _residuals(tokens: int, width: int) -> Iterator[Block]:
    terms: Shapes = {"x": (1, tokens, width), "r": (1, tokens, width)}
    vectors: Shapes = {"g": (width,), "s": (width,), "b": (width,)}
    size = f"{tokens} x {width}"
    skip = "y = com.microsoft.SkipLayerNormalization (x, r, g, s"
    apart = "a = Add (x, r) y = LayerNormalization (a, g, s)"
    forms = {"Add": apart, "Sum": apart.replace("Add", "Sum"), "Skip": f"{skip}, b)"}
    forms |= {it: "c = Add (x, b) " + forms[it].replace("(x,", "(c,") for it in ("Add", "Sum")}
    yield Block(f"Bias, sum and layer norm, {size}", terms, vectors, forms)
    forms = {
        "apart": "y1 = Add (x, r) y = RMSNormalization (y1, g)",
        "Simplified": "y1 = Add (x, r) y = SimplifiedLayerNormalization (y1, g)",
        "Skip": 'y, "", "", y1 = com.microsoft.SkipSimplifiedLayerNormalization (x, r, g)',
    }
    yield Block(f"Sum and RMS norm, {size}", terms, vectors, forms)


def _activations(tokens: int, width: int) -> Iterator[Block]:
    inputs: Shapes = {"x": (1, tokens, width)}
    bias: Shapes = {"b": (width,)}
    forms = {
        "standard": "a = Add (x, b) y = Gelu (a)",
        "own": "a = Add (x, b) y = com.microsoft.Gelu (a)",
        "BiasGelu": "y = com.microsoft.BiasGelu (x, b)",
    }
    yield Block(f"Bias and Gelu, {tokens} x {width}", inputs, bias, forms)
    forms = {
        "standard": 'a = Add (x, b) y = Gelu <approximate = "tanh"> (a)',
        "FastGelu": "y = com.microsoft.FastGelu (x, b)",
    }
    yield Block(f"Bias and tanh Gelu, {tokens} x {width}", inputs, bias, forms)
    forms = {
        "apart": "a = Sigmoid (x) y = Mul (x, a)",
        "QuickGelu": "y = com.microsoft.QuickGelu <alpha = 1.0> (x)",
    }
    yield Block(f"SiLU, {tokens} x {width}", inputs, {}, forms)


def _embeddings(tokens: int, width: int) -> Block:
    forms = {
        "apart": "a = Gather (words, ids) b = Gather (places, ids2) c = Add (a, b) "
        "y = LayerNormalization (c, g, s)",
        "Embed": "y, m = com.microsoft.EmbedLayerNormalization "
        '(ids, "", words, places, "", g, s, "", ids2)',
    }
    weights: Shapes = {"words": (100, width), "places": (512, width), "g": (width,), "s": (width,)}
    ids: Shapes = {"ids": (1, tokens), "ids2": (1, tokens)}
    return Block(f"Embeddings and norm, {tokens} x {width}", ids, weights, forms)


def _unfused(heads: int, has_mask: bool) -> str:
    return f"""
        {_ints("apart", 0, 0, heads, _HEAD)} {_ints("whole", 0, 0, -1)}
        q4 = Reshape (q, apart) k4 = Reshape (k, apart) v4 = Reshape (v, apart)
        qt = Transpose <perm = [0, 2, 1, 3]> (q4) kt = Transpose <perm = [0, 2, 3, 1]> (k4)
        vt = Transpose <perm = [0, 2, 1, 3]> (v4) scale = Constant <value_float = 0.125> ()
        raw = MatMul (qt, kt) scaled = Mul (raw, scale)
        scores = {"Add (scaled, bias)" if has_mask else "Identity (scaled)"}
        shares = Softmax (scores) mixed = MatMul (shares, vt)
        back = Transpose <perm = [0, 2, 1, 3]> (mixed) y = Reshape (back, whole)"""


def _self_attention(heads: int, tokens: int, has_mask: bool) -> Block:
    width = heads * _HEAD
    inputs: Shapes = {"x": (1, tokens, width)}
    inputs |= {"mask": (1, tokens), "bias": (1, 1, tokens, tokens)} if has_mask else {}
    weights: Shapes = {"w": (width, 3 * width), "b": (3 * width,)}
    weights |= {f"w{it}": (width, width) for it in "qkv"} | {f"b{it}": (width,) for it in "qkv"}
    three = " ".join(f"{it}0 = MatMul (x, w{it}) {it} = Add ({it}0, b{it})" for it in "qkv")
    one = "p0 = MatMul (x, w) p = Add (p0, b) q, k, v = Split <axis = 2, num_outputs = 3> (p)"
    standard = f"y = Attention <q_num_heads = {heads}, kv_num_heads = {heads}> (q, k, v"
    standard += ", bias)" if has_mask else ")"
    own = f"y = com.microsoft.%s <num_heads = {heads}> (%s{', mask' if has_mask else ''})"
    forms = {
        "apart": three + _unfused(heads, has_mask),
        "standard": f"{three} {standard}",
        "standard, one product": f"{one} {standard}",
        "Attention": own % ("Attention", "x, w, b"),
        "MultiHeadAttention": f"{three} " + own % ("MultiHeadAttention", 'q, k, v, ""'),
    }
    title = f"{heads} heads, {tokens} tokens, {'a' if has_mask else 'no'} mask"
    return Block(title, inputs, weights, forms)


def _step(heads: int, groups: int, past: int) -> Block:
    new, cache = (1, 1, groups * _HEAD), (1, groups, past, _HEAD)
    inputs: Shapes = {"q": (1, 1, heads * _HEAD), "k": new, "v": new, "pk": cache, "pv": cache}
    results = "y, y1, y2 ="
    forms = {
        "standard": f"{results} Attention <q_num_heads = {heads}, kv_num_heads = {groups}, "
        'is_causal = 1> (q, k, v, "", pk, pv)',
        "GroupQueryAttention": f"last = Constant <value = int32[1] {{{past}}}> () "
        f"total = Constant <value = int32 {{{past + 1}}}> () {results} com.microsoft."
        f"GroupQueryAttention <num_heads = {heads}, kv_num_heads = {groups}> "
        "(q, k, v, pk, pv, last, total)",
    }
    if heads == groups:
        forms["MultiHeadAttention"] = (
            f"{results} com.microsoft.MultiHeadAttention <num_heads = {heads}> "
            '(q, k, v, "", "", "", pk, pv)'
        )
    return Block(f"{heads} heads in {groups} groups, one step after {past}", inputs, {}, forms)


def _rotary(heads: int, tokens: int) -> Block:
    angles = (1, tokens, _HEAD // 2)
    forms = {
        "standard": f"y = RotaryEmbedding <num_heads = {heads}> (x, cos, sin)",
        "own": f"{_ints('rows', -1, _HEAD // 2)} {_ints('first', 0)} c = Reshape (cos, rows) "
        f"s = Reshape (sin, rows) y = com.microsoft.RotaryEmbedding <num_heads = {heads}, "
        f"rotary_embedding_dim = {_HEAD}> (x, first, c, s)",
    }
    inputs: Shapes = {"x": (1, tokens, heads * _HEAD), "cos": angles, "sin": angles}
    return Block(f"Rotary embedding, {heads} heads, {tokens} tokens", inputs, {}, forms)


def _gate_and_up(tokens: int, width: int, inner: int) -> Block:
    def product(result: str, name: str, columns: int) -> str:
        sizes = f"K = {width}, N = {columns}, bits = 4, block_size = 32, accuracy_level = 4"
        return f"{result} = com.microsoft.MatMulNBits <{sizes}> (x, codes{name}, scales{name}) "

    weights: Shapes = {}
    for name, columns in (("1", inner), ("2", inner), ("3", 2 * inner)):
        weights[f"codes{name}"] = (columns, width // 32, 16)
        weights[f"scales{name}"] = (columns, width // 32)
    gate = "a = com.microsoft.QuickGelu <alpha = 1.0> (g) y = Mul (a, u)"
    split = "g, u = Split <axis = 2, num_outputs = 2> (p) "
    forms = {
        "two products": product("g", "1", inner) + product("u", "2", inner) + gate,
        "one product": product("p", "3", 2 * inner) + split + gate,
    }
    title = f"Gate and up in 4 bits, {tokens} x {width} x {inner}"
    return Block(title, {"x": (1, tokens, width)}, weights, forms)


def _group_norm(channels: int, side: int) -> Block:
    groups = 32
    silu = "y = com.microsoft.QuickGelu <alpha = 1.0> (a)"
    forms = {
        "InstanceNormalization": f"{_ints('split', 0, groups, -1)} whole = Shape (x) "
        "r = Reshape (x, split) n = InstanceNormalization (r, g0, s0) m = Reshape (n, whole) "
        f"p = Mul (m, g1) a = Add (p, s1) {silu}",
        "GroupNormalization": f"a = GroupNormalization <num_groups = {groups}> (x, g, s) {silu}",
        "LayerNormalization": f"{_ints('split', 0, groups, channels // groups, -1)} "
        "whole = Shape (x) r = Reshape (x, split) n = LayerNormalization <axis = 2> (r, g2, s2) "
        f"a = Reshape (n, whole) {silu}",
    }
    shapes = {"": (channels,), "0": (groups,), "1": (channels, 1, 1)}
    shapes["2"] = (groups, channels // groups, 1)
    weights: Shapes = {name + key: shape for key, shape in shapes.items() for name in "gs"}
    title = f"Group norm and SiLU, {channels} x {side} x {side}"
    return Block(title, {"x": (1, channels, side, side)}, weights, forms)


def blocks() -> Iterator[Block]:
    for tokens, width in ((1, 576), (128, 384), (512, 768)):
        yield from _residuals(tokens, width)
    for tokens, width in ((1, 1536), (128, 3072)):
        yield from _activations(tokens, width)
    yield _embeddings(128, 768)
    yield _self_attention(12, 128, has_mask=True)
    yield _self_attention(12, 512, has_mask=True)
    yield _self_attention(12, 197, has_mask=False)
    yield _self_attention(6, 1500, has_mask=False)
    yield _step(12, 12, 128)
    yield _step(9, 3, 512)
    yield _rotary(9, 1)
    yield _rotary(9, 512)
    yield _gate_and_up(1, 576, 1536)
    yield _gate_and_up(128, 576, 1536)
    yield _group_norm(320, 64)
    yield _group_norm(1280, 16)
