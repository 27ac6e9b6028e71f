"""Steps that move elements: alone, in runs, and in pairs that undo or nearly undo each other."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from tests.differential.generator import sizes
from tests.differential.generator.builder import RUNS, Builder, Shape, Value, broadcast, require

_END = 2**63 - 1


def resized(shape: Shape, axis: int, *new: int) -> Shape:
    return (*shape[:axis], *new, *shape[axis + 1 :])


def _reshaped(shape: Shape, target: Shape, allow_zero: bool) -> Shape:
    require(allow_zero or all(axis < len(shape) for axis, it in enumerate(target) if it == 0))
    new = [shape[axis] if it == 0 and not allow_zero else it for axis, it in enumerate(target)]
    if -1 in new:
        require(new.count(-1) == 1 and 0 not in new)
        new[new.index(-1)] = math.prod(shape) // -math.prod(new)
    require(math.prod(new) == math.prod(shape))
    return tuple(new)


def reshape_to(b: Builder, x: Value, entries: list[Value | int]) -> Value:
    if entries and b.chance(0.4):
        entries[b.axis(len(entries))] = -1
    target, runs = sizes.vector(b, entries)
    allow_zero = b.opset >= 14 and b.chance(0.4)
    shapes = [_reshaped(old, new, allow_zero) for old, new in zip(x.shapes, runs, strict=True)]
    return b.op("Reshape", [x, target], shapes, allowzero=1 if allow_zero else None)


def reshape_like(b: Builder, x: Value, model: Value) -> Value:
    return reshape_to(b, x, [sizes.entry(b, model, axis) for axis in range(model.rank)])


def reshape(b: Builder, x: Value) -> Value:
    axis = b.axis(x.rank)
    entries = [0 if i < axis and b.chance(0.4) else sizes.entry(b, x, i) for i in range(x.rank)]
    way = b.rng.randrange(4)
    if way == 0 and axis + 1 < x.rank:
        pair = sizes.size_of(b, x, axis), sizes.size_of(b, x, axis + 1)
        entries[axis : axis + 2] = [sizes.combine(b, "Mul", *pair)]
    elif way == 1 and all(size % 2 == 0 for size in x.sizes(axis)):
        half = sizes.combine(b, "Div", sizes.size_of(b, x, axis), b.constant([2]))
        entries[axis : axis + 1] = b.pick([2, half], [half, 2])
    elif way == 2:
        entries.insert(axis, 1)
    else:
        entries.append(entries.pop(axis))
    return reshape_to(b, x, entries)


def flatten(b: Builder, x: Value) -> Value:
    axis = b.axis(x.rank + 1)
    shapes = x.mapped(lambda s: (math.prod(s[:axis]), math.prod(s[axis:])))
    return b.op("Flatten", [x], shapes, axis=axis)


def unsqueeze(b: Builder, x: Value, axes: Sequence[int] = ()) -> Value:
    count = len(axes) or b.pick(1, 1, 2)
    axes = axes or b.rng.sample(range(x.rank + count), count)
    shapes = x.mapped(lambda s: np.expand_dims(np.empty(s), tuple(axes)).shape)
    return b.with_axes("Unsqueeze", x, [b.spelled(it, x.rank + count) for it in axes], shapes)


def squeeze(b: Builder, x: Value) -> Value:
    if b.chance(0.15):
        return b.op("Squeeze", [x], x.mapped(lambda s: [it for it in s if it != 1]))
    axes = [axis for axis in range(x.rank) if set(x.sizes(axis)) == {1} and b.chance(0.8)]
    require(axes)
    shapes = x.mapped(lambda s: [it for axis, it in enumerate(s) if axis not in axes])
    return b.with_axes("Squeeze", x, [b.spelled(it, x.rank) for it in axes], shapes)


def transpose(b: Builder, x: Value, order: Sequence[int] = ()) -> Value:
    require(x.rank > 0)
    order = list(order) or b.rng.sample(range(x.rank), x.rank)
    is_default = order == sorted(order, reverse=True) and b.chance(0.5)
    shapes = x.mapped(lambda s: [s[axis] for axis in order])
    return b.op("Transpose", [x], shapes, perm=None if is_default else order)


def _slice_length(size: int, start: int, end: int, step: int) -> int:
    start, end = (it + size if it < 0 else it for it in (start, end))
    last = size if step > 0 else size - 1
    return len(range(min(max(start, 0), last), min(max(end, 0 if step > 0 else -1), last), step))


def cut(
    b: Builder, x: Value, axis: int, start: Value | int, end: Value | int, step: int = 1
) -> Value:
    (starts, first), (ends, last) = sizes.vector(b, [start]), sizes.vector(b, [end])
    shapes = [
        resized(s, axis, _slice_length(s[axis], low, high, step))
        for s, (low,), (high,) in zip(x.shapes, first, last, strict=True)
    ]
    if b.opset < 10:
        require(isinstance(start, int) and isinstance(end, int) and step == 1)
        return b.op("Slice", [x], shapes, starts=[start], ends=[end], axes=[axis])
    steps = b.constant([step]) if step != 1 or b.chance(0.5) else None
    return b.op("Slice", [x, starts, ends, b.constant([b.spelled(axis, x.rank)]), steps], shapes)


def slices(b: Builder, x: Value) -> Value:
    axis = b.axis(x.rank)
    for _ in range(b.pick(1, 2, 2)):
        axis = axis if b.chance(0.6) else b.axis(x.rank)
        step = b.pick(1, 1, 1, 1, 2, -1, -2)
        start: Value | int = b.pick(0, 0, 0, 1, 2, -1, -2, -9) if step > 0 else b.pick(-1, 1, _END)
        end: Value | int = b.pick(_END, _END, 1, 2, 3, 9, -1) if step > 0 else b.pick(-_END, 0, -3)
        if b.chance(0.3):
            end = sizes.size_of(b, x, axis) if b.chance(0.5) else sizes.any_size(b, x, 1)
        if b.chance(0.15):
            start = sizes.any_size(b, x, 1)
        x = cut(b, x, axis, start, end, step)
    return x


def join(b: Builder, parts: Sequence[Value], axis: int) -> Value:
    x = parts[0]
    others = x.mapped(lambda s: resized(s, axis))
    require(all(it.mapped(lambda s: resized(s, axis)) == others for it in parts))
    totals = map(sum, zip(*(it.sizes(axis) for it in parts), strict=True))
    shapes = [resized(s, axis, total) for s, total in zip(x.shapes, totals, strict=True)]
    return b.op("Concat", parts, shapes, axis=b.spelled(axis, x.rank))


def split(b: Builder, x: Value, axis: int, lengths: Sequence[int]) -> list[Value]:
    shapes = [[resized(s, axis, length) for s in x.shapes] for length in lengths]
    spelled = b.spelled(axis, x.rank)
    even = -(-sum(lengths) // len(lengths))
    if set(lengths[:-1]) <= {even} and (b.opset >= 18 or lengths[-1] == even) and b.chance(0.5):
        count = len(lengths) if b.opset >= 18 else None
        return b.several("Split", [x], shapes, axis=spelled, num_outputs=count)
    if b.opset >= 13:
        return b.several("Split", [x, b.constant(lengths)], shapes, axis=spelled)
    return b.several("Split", [x], shapes, axis=spelled, split=lengths)


def concat(b: Builder, x: Value) -> Value:
    """Then, often, takes it apart at the seams or beside them."""
    axis = b.axis(x.rank)
    others = x.mapped(lambda s: resized(s, axis))
    fitting = [
        it
        for it in b.pool
        if (it.dtype, it.rank) == (x.dtype, x.rank)
        and it.mapped(lambda s: resized(s, axis)) == others
    ]
    parts = [x, *b.rng.choices([x, *fitting], k=b.pick(0, 1, 1, 2))]
    if b.chance(0.3):
        parts.append(b.pick(cut(b, x, axis, 0, b.pick(0, 1)), join(b, parts, axis)))
    b.rng.shuffle(parts)
    whole = join(b, parts, axis)
    if b.chance(0.5):
        return whole
    lengths = [it.fixed(axis) for it in parts]
    if b.chance(0.3):
        lengths.reverse()
    if b.chance(0.5):
        return b.rng.choice(split(b, whole, axis, lengths))
    start, end = b.rng.choice(list(itertools.pairwise([0, *itertools.accumulate(lengths)])))
    return cut(b, whole, axis, start, end + b.pick(0, 0, 1))


def divide(b: Builder, x: Value) -> Value:
    """Parts of an axis, by Split or by Slices, and often joined again."""
    axis = b.axis(x.rank)
    size = x.fixed(axis)
    seams = [0, *sorted(b.rng.sample(range(1, size), min(size - 1, b.pick(1, 2)))), size]
    spans = list(itertools.pairwise(seams))
    if b.chance(0.5):
        parts = split(b, x, axis, [end - start for start, end in spans])
    else:
        parts = [cut(b, x, axis, start, end + b.chance(0.1)) for start, end in spans]
    b.pool += parts
    if b.chance(0.3):
        b.rng.shuffle(parts)
    return join(b, parts, axis if b.chance(0.8) else b.axis(x.rank))


def gather(b: Builder, x: Value) -> Value:
    axis = b.axis(x.rank)
    if b.chance(0.25):
        limit = sizes.as_scalar(b, sizes.size_of(b, x, axis))
        start, step = b.pick((0, 1), (0, 1), (1, 1), (0, 2))
        shapes = [(len(range(start, it, step)),) for it in limit.numbers]
        indices = b.op("Range", [b.constant(start), limit, b.constant(step)], shapes)
    else:
        size = min(x.sizes(axis))
        some = [b.spelled(b.axis(size), size) for _ in range(2)]
        indices = b.constant(b.pick(some[0], some[:1], some, [some], list(range(size))))
    shapes_out = [resized(s, axis, *new) for s, new in zip(x.shapes, indices.shapes, strict=True)]
    return b.op("Gather", [x, indices], shapes_out, axis=b.spelled(axis, x.rank))


def expand(b: Builder, x: Value) -> Value:
    entries: list[Value | int] = [b.pick(1, 2)] if b.chance(0.3) else []
    for axis in range(x.rank):
        grows = set(x.sizes(axis)) == {1} and b.chance(0.7)
        entries.append(sizes.any_size(b, x, 0) if grows else b.pick(1, sizes.entry(b, x, axis)))
    target, runs = sizes.vector(b, entries)
    require(all(min(run, default=0) >= 0 for run in runs))
    return b.op("Expand", [x, target], broadcast([x, Value("", x.dtype, tuple(runs))]))


def tile(b: Builder, x: Value) -> Value:
    require(x.rank > 0)
    repeats = [b.pick(1, 1, 1, 2) for _ in range(x.rank)]
    shapes = x.mapped(lambda s: [size * count for size, count in zip(s, repeats, strict=True)])
    return b.op("Tile", [x, b.constant(repeats)], shapes)


def pad(b: Builder, x: Value, first_axis: int = 0) -> Value:
    require(x.rank > 0 and x.dtype.kind == "f" and all(0 not in shape[1:] for shape in x.shapes))
    amounts = b.pick([0], [0, 1], [0, 1, 2], [0, 0, 1, -1])
    pads = [b.rng.choice(amounts) * (i % x.rank >= first_axis) for i in range(2 * x.rank)]
    mode, value = b.pick("constant", "constant", "constant", "edge"), b.pick(0.0, 0.0, 0.0, 1.5)
    shapes = x.mapped(lambda s: [it + pads[i] + pads[i + x.rank] for i, it in enumerate(s)])
    kept = x.mapped(
        lambda s: [it + min(pads[i], 0) + min(pads[i + x.rank], 0) for i, it in enumerate(s)]
    )
    require(all(min(it) > 0 for it in kept) or (mode == "constant" and min(pads) >= 0))
    if b.opset < 11:
        return b.op("Pad", [x], shapes, mode=mode, pads=pads, value=value)
    filler = b.constant(value, x.dtype) if value or b.chance(0.5) else None
    if b.opset >= 18 and b.chance(0.4):
        axes = b.rng.sample(range(first_axis, x.rank), x.rank - first_axis)
        listed = b.constant([pads[axis + side] for side in (0, x.rank) for axis in axes])
        return b.op("Pad", [x, listed, filler, b.constant(axes)], shapes, mode=mode)
    return b.op("Pad", [x, b.constant(pads), filler], shapes, mode=mode)


def sequence(b: Builder, x: Value) -> Value:
    """Takes `x` through a sequence and out again."""
    require(b.opset >= 11)
    axis, items = b.axis(x.rank), Value(b.name(), x.dtype, ())
    if b.chance(0.5):
        count, keep = x.fixed(axis), b.pick(0, 1)
        b.node("SplitToSequence", [x.name], [items], axis=axis, keepdims=keep)
        shapes = x.mapped(lambda s: resized(s, axis, *[1] * keep))
    else:
        count, shapes, first = 3, list(x.shapes), Value(b.name(), x.dtype, ())
        twice = b.op("Add", [x, x])
        b.node("SequenceConstruct", [x.name, x.name], [first])
        place = b.constant(b.pick(0, 1, 2, -1)).name if b.chance(0.4) else ""
        b.node("SequenceInsert", [first.name, twice.name, place], [items])
    if b.chance(0.5):
        result = Value(b.name(), x.dtype, tuple(shapes), x.exact)
        b.node(
            "SequenceAt", [items.name, b.constant(b.rng.randrange(-count, count)).name], [result]
        )
        return result
    stacks = b.pick(0, 1)
    at = b.axis(len(shapes[0]) + stacks)
    joined = [
        (*s[:at], count, *s[at:]) if stacks else resized(s, at, s[at] * count) for s in shapes
    ]
    result = Value(b.name(), x.dtype, tuple(joined), x.exact)
    b.node(
        "ConcatFromSequence",
        [items.name],
        [result],
        axis=b.spelled(at, result.rank),
        new_axis=stacks,
    )
    return result


def shape_arithmetic(b: Builder, x: Value) -> Value:
    """Sizes as a result of their own."""
    way = b.rng.randrange(4)
    if way == 0:
        return sizes.shape_of(b, x)
    if way == 1:
        return b.op("Size", [x], [()] * RUNS, np.dtype("int64"))
    if way == 2:
        return sizes.condition(b, x)
    return sizes.vector(b, [sizes.any_size(b, x, 3) for _ in range(b.pick(1, 2, 3))])[0]


RESHAPINGS = [reshape, reshape, flatten, unsqueeze, squeeze]
STEPS = [
    *RESHAPINGS,
    *[transpose, transpose, slices, slices, concat, divide, gather, expand, tile, pad, sequence],
    *[shape_arithmetic, shape_arithmetic],
]
