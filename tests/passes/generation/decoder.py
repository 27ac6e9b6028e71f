"""A decoder of one layer, written by hand, whose parts a test can replace."""

from pathlib import Path

import onnx

from tests.support import cases

_PARTS = {
    "tokens": "input_ids",
    "inputs": "int64[B,T] attention_mask, int64[B,S] position_ids,",
    "size": "16",
    "places": "place = Gather (places, position_ids)",
    "rotation": "qr = Identity (qh) kr = Identity (kh)",
    # `distance` is [S,T]: how far each key lies before each query.
    "rule": "near = GreaterOrEqual (distance, i0)",
    "padding": "real2 = Cast <to = 9> (attention_mask) real = Unsqueeze (real2, axes12) "
    "seen = And (near, real)",
    "scores": "scores = Where (seen, scaled, lowest)",
    "head": "logits = MatMul (out, head)",
    "logits": "float[B,S,32] logits",
    "outputs": "",
    "constants": "",
}

_TEXT = """
g (int64[B,S] {tokens}, {inputs} float[B,2,P,{size}] old_k, float[B,2,P,{size}] old_v)
    => ({logits}, float[B,2,T,{size}] new_k, float[B,2,T,{size}] new_v {outputs})
<float[32,8] words = random, float[80,8] places = random, float[8,32] head = random,
 float[8,{width}] wq = random, float[8,{width}] wk = random, float[8,{width}] wv = random,
 float[{width},8] wo = random, float scale = {{0.05}}, float lowest = {{-1e30}},
 int64 i0 = {{0}}, int64 i1 = {{1}}, int64 i2 = {{2}},
 int64[1] axis0 = {{0}}, int64[1] axis1 = {{1}},
 int64[2] axes12 = {{1, 2}}, int64[4] heads = {{0, 0, 2, {size}}}, int64[3] join = {{0, 0, {width}}}
 {constants}>
{{
  cache_shape = Shape (old_k)
  past = Gather (cache_shape, i2)
  ids_shape = Shape ({tokens})
  length = Gather (ids_shape, i1)
  total = Add (past, length)
  steps = Range (past, total, i1)
  rows = Unsqueeze (steps, axis1)
  columns = Range (i0, total, i1)
  distance = Sub (rows, columns)
  word = Gather (words, {tokens})
  {places}
  x = Add (word, place)
  q = MatMul (x, wq) q4 = Reshape (q, heads) qh = Transpose <perm = [0, 2, 1, 3]> (q4)
  k = MatMul (x, wk) k4 = Reshape (k, heads) kh = Transpose <perm = [0, 2, 1, 3]> (k4)
  v = MatMul (x, wv) v4 = Reshape (v, heads) vh = Transpose <perm = [0, 2, 1, 3]> (v4)
  {rotation}
  new_k = Concat <axis = 2> (old_k, kr)
  new_v = Concat <axis = 2> (old_v, vh)
  {rule}
  {padding}
  {attention}
  back = Transpose <perm = [0, 2, 1, 3]> (mixed)
  joined = Reshape (back, join)
  projected = MatMul (joined, wo)
  out = Add (projected, x)
  {head}
}}
"""

_SPELLED_OUT = """
  kt = Transpose <perm = [0, 1, 3, 2]> (new_k)
  product = MatMul (qr, kt)
  scaled = Mul (product, scale)
  {scores}
  weights = Softmax (scores)
  mixed = MatMul (weights, new_v)
"""


def write(path: Path, opset: int = 18, **changes: str) -> Path:
    parts = _PARTS | changes
    parts.setdefault("attention", _SPELLED_OUT.format(**parts))
    text = _TEXT.format(width=2 * int(parts["size"]), **parts)
    onnx.save(cases.Case("", text, [("opset", str(opset))]).model(), path)
    return path
