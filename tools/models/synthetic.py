"""Writes a runnable float32 model of any size, with external data, in little memory.

  initializers   a chain of products with distinct 64 MiB matrices
  single-tensor  one table, read by Gather and, through a Transpose, by MatMul
  llama          a Llama-shaped decoder without a cache
  opt            the same, shaped like OPT; at 5.2GB, like OPT-1.3B

The weights take at least SIZE. Their meaning for `feeds` is left in inputs.json beside OUT.
"""

import argparse
import math
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from .data_file import DataFile
from .interface import Input, Interface

_FLOAT_BYTES = 4
_SLAB_ELEMENTS = 1 << 20
_TOKENS = Input("input_ids", "tokens", ["batch", "sequence"])


class _Weights:
    """Seeded random tensors, no two alike, so that deduplication finds nothing."""

    def __init__(self, data: DataFile) -> None:
        self.initializers: list[onnx.TensorProto] = []
        self._data = data
        self._random = np.random.default_rng(0)

    def add(self, name: str, *shape: int, mean: float = 0) -> str:
        """Scaled so that a product with the matrix keeps its input's variance."""
        pieces = self._slabs(math.prod(shape), math.sqrt(12 / shape[0]), mean)
        self.initializers.append(self._data.add(name, shape, pieces))
        return name

    def _slabs(self, count: int, width: float, mean: float) -> Iterator[bytes]:
        for start in range(0, count, _SLAB_ELEMENTS):
            slab = self._random.random(min(_SLAB_ELEMENTS, count - start), dtype=np.float32)
            slab *= width
            slab += mean - width / 2
            yield slab.tobytes()


class _Nodes:
    """Each call adds a node, in ONNX's text syntax, and returns the name of its output."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def __call__(self, kind: str, *inputs: str) -> str:
        self.lines.append(f"v{len(self.lines)} = {kind}({', '.join(inputs)})")
        return f"v{len(self.lines) - 1}"


def _positions(op: _Nodes) -> tuple[str, str, str]:
    """The positions as integers and as a column of floats, and the causal mask."""
    length = op("Gather", op("Shape", "input_ids"), "one")
    positions = op("Range", "zero", length, "one")
    row = op("Cast<to = 1>", positions)
    column = op("Unsqueeze", row, "last")
    return positions, column, op("Where", op("Greater", row, column), "lowest", "nothing")


def _split_heads(op: _Nodes, x: str) -> str:
    return op("Transpose<perm = [0, 2, 1, 3]>", op("Reshape", x, "split"))


def _attend(op: _Nodes, q: str, k: str, v: str, mask: str) -> str:
    scores = op("MatMul", q, op("Transpose<perm = [0, 1, 3, 2]>", k))
    shares = op("Softmax<axis = -1>", op("Add", op("Mul", scores, "scale"), mask))
    return op("Reshape", op("Transpose<perm = [0, 2, 1, 3]>", op("MatMul", shares, v)), "join")


def _decoder(
    op: _Nodes, width: int, head: int, vocabulary: int, more: str = ""
) -> tuple[str, Interface]:
    """The graph around the nodes, with the constants that they read, and `more` of them."""
    body = "\n".join(op.lines)
    text = f"""
        decoder (int64[batch, sequence] input_ids) => (float[batch, sequence, {vocabulary}] logits)
        <int64 zero = {{0}}, int64 one = {{1}}, int64[1] last = {{-1}},
         int64[4] split = {{0, 0, {width // head}, {head}}}, int64[3] join = {{0, 0, {width}}},
         float scale = {{{head**-0.5}}}, float lowest = {{-3.4e38}}, float nothing = {{0.0}}{more}>
        {{ {body} }}"""
    return text, Interface([_TOKENS], vocabulary)


def _width(size: int) -> int:
    """4096 as in a 7B model, or less where that would leave room for only a few matrices."""
    return min(4096, max(128, 1 << int(math.log2(size / 256) / 2)))


def _initializers(size: int, weights: _Weights) -> tuple[str, Interface]:
    width = _width(size)
    count = math.ceil(size / (width * width * _FLOAT_BYTES))
    body = "\n".join(
        f"p{i} = MatMul(x{i}, {weights.add(f'w{i}', width, width)}) x{i + 1} = Tanh(p{i})"
        for i in range(count)
    )
    text = f"chain (float[batch, {width}] x0) => (float[batch, {width}] x{count}) {{ {body} }}"
    return text, Interface([Input("x0", "normal", ["batch", width])])


def _single_tensor(size: int, weights: _Weights) -> tuple[str, Interface]:
    width = _width(size)
    rows = math.ceil(size / (width * _FLOAT_BYTES))
    weights.add("table", rows, width)
    text = f"""
        tied (int64[batch, sequence] input_ids) => (float[batch, sequence, {rows}] logits) {{
            hidden = Gather(table, input_ids)
            head = Transpose<perm = [1, 0]>(table)
            logits = MatMul(hidden, head)
        }}"""
    return text, Interface([_TOKENS], rows)


def _llama(size: int, weights: _Weights) -> tuple[str, Interface]:
    width = _width(size)
    head, inner, vocabulary = 128, width * 43 // 16, width * 125 // 16
    layer_elements = 4 * width * width + 3 * width * inner
    layers = max(1, math.ceil((size / _FLOAT_BYTES - 2 * vocabulary * width) / layer_elements))
    op = _Nodes()

    def linear(x: str, name: str, rows: int = width, columns: int = width) -> str:
        return op("MatMul", x, weights.add(name, rows, columns))

    def norm(x: str, name: str) -> str:
        square = op("ReduceMean<axes = [-1]>", op("Pow", x, "two"))
        scaled = op("Div", x, op("Sqrt", op("Add", square, "epsilon")))
        return op("Mul", scaled, weights.add(name, width, mean=1))

    def rotate(x: str) -> str:
        low, high = op("Slice", x, "start", "half", "last"), op("Slice", x, "half", "end", "last")
        turned = op("Concat<axis = -1>", op("Neg", high), low)
        return op("Add", op("Mul", x, cos), op("Mul", turned, sin))

    _, column, causal = _positions(op)
    angles = op("Mul", column, "frequencies")
    cos, sin = op("Cos", angles), op("Sin", angles)

    x = op("Gather", weights.add("embed_tokens", vocabulary, width), "input_ids")
    for layer in (f"layer{i}" for i in range(layers)):
        h = norm(x, f"{layer}_input_norm")
        q, k, v = (_split_heads(op, linear(h, f"{layer}_{part}_proj")) for part in "qkv")
        h = _attend(op, rotate(q), rotate(k), v, causal)
        x = op("Add", x, linear(h, f"{layer}_o_proj"))
        h = norm(x, f"{layer}_post_attention_norm")
        gate, up = (linear(h, f"{layer}_{part}_proj", width, inner) for part in ("gate", "up"))
        h = op("Mul", op("Mul", gate, op("Sigmoid", gate)), up)
        x = op("Add", x, linear(h, f"{layer}_down_proj", inner, width))
    x = norm(x, "final_norm")
    op.lines.append(f"logits = MatMul({x}, {weights.add('lm_head', width, vocabulary)})")

    frequencies = ", ".join([f"{10000 ** (-i / head):.9f}" for i in range(0, head, 2)] * 2)
    more = f""", int64[1] start = {{0}}, int64[1] half = {{{head // 2}}}, int64[1] end = {{{head}}},
        float two = {{2.0}}, float epsilon = {{1e-5}},
        float[{head}] frequencies = {{{frequencies}}}"""
    return _decoder(op, width, head, vocabulary, more)


def _opt(size: int, weights: _Weights) -> tuple[str, Interface]:
    width = _width(size) // 2
    vocabulary = width * 50272 // 2048
    layers = max(1, math.ceil((size / _FLOAT_BYTES - vocabulary * width) / (12 * width * width)))
    op = _Nodes()

    def linear(x: str, name: str, rows: int = width, columns: int = width) -> str:
        product = op("MatMul", x, weights.add(f"{name}_weight", rows, columns))
        return op("Add", product, weights.add(f"{name}_bias", columns))

    def norm(x: str, name: str) -> str:
        scale, bias = (
            weights.add(f"{name}_weight", width, mean=1),
            weights.add(f"{name}_bias", width),
        )
        return op("LayerNormalization", x, scale, bias)

    positions, _, causal = _positions(op)
    tokens = op("Gather", weights.add("embed_tokens", vocabulary, width), "input_ids")
    x = op("Add", tokens, op("Gather", weights.add("embed_positions", 2050, width), positions))
    for layer in (f"layer{i}" for i in range(layers)):
        h = norm(x, f"{layer}_self_attn_norm")
        q, k, v = (_split_heads(op, linear(h, f"{layer}_{part}_proj")) for part in "qkv")
        x = op("Add", x, linear(_attend(op, q, k, v, causal), f"{layer}_out_proj"))
        h = op("Relu", linear(norm(x, f"{layer}_final_norm"), f"{layer}_fc1", width, 4 * width))
        x = op("Add", x, linear(h, f"{layer}_fc2", 4 * width, width))
    op.lines.append(f"logits = MatMul({norm(x, 'final_norm')}, {op('Transpose', 'embed_tokens')})")
    return _decoder(op, width, 64, vocabulary)


_KINDS: dict[str, Callable[[int, _Weights], tuple[str, Interface]]] = {
    "initializers": _initializers,
    "single-tensor": _single_tensor,
    "llama": _llama,
    "opt": _opt,
}


def generate(kind: str, size: int, path: Path) -> Interface:
    """Writes `path` and `path`.data, which the caller removes, and returns the model's inputs."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Rounding up to whole layers adds to the size.
    if (free := shutil.disk_usage(path.parent).free) < 1.1 * size:
        raise OSError(f"{path.parent} has {free} bytes free, too few for a model of {size}")
    data = path.with_name(f"{path.name}.data")
    try:
        with data.open("wb") as file:
            weights = _Weights(DataFile(file, data.name))
            text, interface = _KINDS[kind](size, weights)
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}')
        model.graph.initializer.extend(weights.initializers)
        onnx.save(model, path)
    except BaseException:
        data.unlink(missing_ok=True)
        raise
    return interface


def _size(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([MG])(i?)B", text)
    if not match or float(match[1]) == 0:
        raise argparse.ArgumentTypeError(f"expected a size such as 12GB or 64MiB, not {text!r}")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** (2 if match[2] == "M" else 3))


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="tools/models/python -m tools.models.synthetic",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("kind", choices=_KINDS)
    parser.add_argument("size", type=_size, metavar="SIZE")
    parser.add_argument("output", type=Path, metavar="OUT")
    arguments = parser.parse_args()
    try:
        generate(arguments.kind, arguments.size, arguments.output).save(arguments.output.parent)
    except OSError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
