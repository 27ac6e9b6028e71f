"""Arithmetic on shapes, in the many spellings that exporters have. A size is an int64[1]."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace

from tests.differential.generator.builder import BOOL, INT, RUNS, Builder, Value, require

_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": lambda a, b: math.trunc(a / b),
    "Mod": operator.mod,
    "Min": min,
    "Max": max,
}
_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "Equal": operator.eq,
    "Less": operator.lt,
    "Greater": operator.gt,
    "LessOrEqual": operator.le,
    "GreaterOrEqual": operator.ge,
}
_ONE = [(1,)] * RUNS
_SCALAR = [()] * RUNS


def shape_of(b: Builder, x: Value) -> Value:
    return b.op("Shape", [x], [(x.rank,)] * RUNS, INT)


def size_of(b: Builder, x: Value, axis: int) -> Value:
    way = b.rng.randrange(4)
    if way == 0 and b.opset >= 15:
        start = b.spelled(axis, x.rank)
        size = b.op("Shape", [x], _ONE, INT, start=start, end=axis + 1)
    elif way == 1 and b.opset >= 10:
        size = b.op("Slice", [shape_of(b, x), b.constant([axis]), b.constant([axis + 1])], _ONE)
    elif way == 2:
        size = b.op("Gather", [shape_of(b, x), b.constant([b.spelled(axis, x.rank)])], _ONE)
    else:
        scalar = b.op("Gather", [shape_of(b, x), b.constant(b.spelled(axis, x.rank))], _SCALAR)
        size = b.with_axes("Unsqueeze", scalar, [0], _ONE)
    if b.chance(0.1):
        size = b.cast(b.cast(size, b.pick("int32", "int64", "float32")), INT)
    return replace(size, exact=True, numbers=x.sizes(axis))


def as_scalar(b: Builder, size: Value) -> Value:
    return replace(b.with_axes("Squeeze", size, [0], _SCALAR), numbers=size.numbers)


def combine(b: Builder, op_type: str, left: Value, right: Value) -> Value:
    require(op_type not in ("Div", "Mod") or all(right.numbers))
    numbers = tuple(map(_ARITHMETIC[op_type], left.numbers, right.numbers))
    return replace(b.op(op_type, [left, right]), numbers=numbers)


def any_size(b: Builder, x: Value, depth: int = 2) -> Value:
    """An expression over the sizes of `x` and of other values. It may be negative."""
    if depth == 0 or b.chance(0.3):
        source = x if b.chance(0.7) else b.rng.choice(b.pool)
        if source.rank == 0 or b.chance(0.3):
            return b.constant([b.pick(-2, -1, 0, 1, 1, 2, 2, 3)])
        return size_of(b, source, b.axis(source.rank))
    left, right = any_size(b, x, depth - 1), any_size(b, x, depth - 1)
    if b.opset >= 9 and b.chance(0.1):
        test = condition(b, x)
        numbers = zip(test.numbers, left.numbers, right.numbers, strict=True)
        chosen = tuple(yes if holds else no for holds, yes, no in numbers)
        return replace(b.op("Where", [test, left, right]), numbers=chosen)
    return combine(b, b.pick(*_ARITHMETIC), left, right)


def condition(b: Builder, x: Value) -> Value:
    """A bool[1] that compares sizes."""
    op_type = b.pick(*_COMPARISONS)
    left, right = any_size(b, x, 1), any_size(b, x, b.pick(0, 1))
    numbers = tuple(map(_COMPARISONS[op_type], left.numbers, right.numbers))
    return replace(b.op(op_type, [left, right], dtype=BOOL), numbers=numbers)


def vector(b: Builder, entries: Sequence[Value | int]) -> tuple[Value, list[tuple[int, ...]]]:
    """The entries as one tensor, and what it holds in each run."""
    columns = [(it,) * RUNS if isinstance(it, int) else it.numbers for it in entries]
    runs = [tuple(column[run] for column in columns) for run in range(RUNS)]
    if all(isinstance(it, int) for it in entries):
        return b.constant(entries), runs
    parts = [b.constant([it]) if isinstance(it, int) else it for it in entries]
    return b.op("Concat", parts, [(len(parts),)] * RUNS, axis=0), runs


def entry(b: Builder, x: Value, axis: int) -> Value | int:
    """The size of an axis: computed, or a number if it is the same in all runs."""
    sizes = x.sizes(axis)
    return sizes[0] if len(set(sizes)) == 1 and b.chance(0.6) else size_of(b, x, axis)
