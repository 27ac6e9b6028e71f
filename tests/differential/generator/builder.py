"""Builds a graph that is valid for a few runs, by following each value's shape in every run."""

import functools
import itertools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

RUNS = 4
MAX_ELEMENTS = 4096
Shape = tuple[int, ...]
FLOAT, INT, BOOL = np.dtype("float32"), np.dtype("int64"), np.dtype("bool")
HALF = np.dtype("float16")


class UnfitError(Exception):
    """The step does not suit this value or this opset. Whatever it added stays as dead code."""


def require(condition: object) -> None:
    if not condition:
        raise UnfitError


@dataclass(frozen=True)
class Value:
    name: str
    dtype: np.dtype[Any]
    shapes: tuple[Shape, ...]  # One for each run.
    # No allowed rewrite changes a bit of it, so it may be rounded or compared.
    exact: bool = True
    # For sizes and conditions: the one element, in each run.
    numbers: tuple[int, ...] = ()

    @property
    def rank(self) -> int:
        return len(self.shapes[0])

    @property
    def element_type(self) -> int:
        return int(helper.np_dtype_to_tensor_dtype(self.dtype))

    def sizes(self, axis: int) -> tuple[int, ...]:
        return tuple(shape[axis] for shape in self.shapes)

    def fixed(self, axis: int) -> int:
        """The size of an axis that is the same in all runs, and not empty."""
        require(-self.rank <= axis < self.rank)
        require(len(set(self.sizes(axis))) == 1 and self.sizes(axis)[0] > 0)
        return self.sizes(axis)[0]

    def mapped(self, change: Callable[[Shape], Sequence[int]]) -> list[Shape]:
        return [tuple(change(shape)) for shape in self.shapes]

    def declared(self, with_rank: bool = True) -> onnx.ValueInfoProto:
        shape = [None] * self.rank if with_rank else None
        return helper.make_tensor_value_info(self.name, self.element_type, shape)


@functools.cache
def _allowed_types(op_type: str, opset: int) -> frozenset[str]:
    if not onnx.defs.has(op_type, opset):
        return frozenset()
    return frozenset(onnx.defs.get_schema(op_type, opset).inputs[op_type == "Where"].types)


def broadcast(values: Sequence[Value]) -> list[Shape]:
    try:
        return [np.broadcast_shapes(*run) for run in zip(*(v.shapes for v in values), strict=True)]
    except ValueError:
        raise UnfitError from None


@dataclass
class Builder:
    """One graph, or one function's body."""

    rng: random.Random
    opset: int
    names: Iterator[int] = field(default_factory=itertools.count)
    functions: list[onnx.FunctionProto] = field(default_factory=list)
    pool: list[Value] = field(default_factory=list)  # What later steps may read.
    weights: list[tuple[Value, Any]] = field(default_factory=list)
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    initializers: list[onnx.TensorProto] = field(default_factory=list)
    depth: int = 0
    in_function: bool = False

    def subgraph(self) -> "Builder":
        return replace(
            self,
            pool=list(self.pool),
            weights=list(self.weights),
            nodes=[],
            initializers=[],
            depth=self.depth + 1,
        )

    def name(self) -> str:
        return f"v{next(self.names)}"

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, *options: Any) -> Any:
        return self.rng.choice(options)

    def axis(self, rank: int) -> int:
        require(rank > 0)
        return self.rng.randrange(rank)

    def spelled(self, axis: int, rank: int) -> int:
        """The axis, at times counted from the end."""
        return axis - rank if self.opset >= 11 and self.chance(0.3) else axis

    def data(self, shape: Shape, dtype: np.dtype[Any]) -> Any:
        """Quarters between -2 and 2, whose sums and products are exact; or small integers."""
        steps = np.array([self.rng.randint(-8, 8) for _ in range(math.prod(shape))]).reshape(shape)
        return np.asarray(
            steps / 4 if dtype.kind == "f" else steps > 0 if dtype == BOOL else steps, dtype
        )

    def constant(self, array: Any, dtype: np.dtype[Any] = INT) -> Value:
        array = np.asarray(array).astype(dtype)
        numbers = (int(array.item()),) * RUNS if array.size == 1 and dtype.kind != "f" else ()
        value = Value(self.name(), dtype, (array.shape,) * RUNS, numbers=numbers)
        may_be_node = self.opset >= 9 or dtype.kind == "f"
        if self.in_function or (may_be_node and self.chance(0.2)):
            require(may_be_node)
            tensor = numpy_helper.from_array(array)
            self.nodes.append(helper.make_node("Constant", [], [value.name], value=tensor))
        else:
            self.initializers.append(numpy_helper.from_array(array, value.name))
        return value

    def weight(self, shape: Sequence[int], dtype: np.dtype[Any] = FLOAT) -> Value:
        """Often one that is in use already, a copy of one, or a transposed copy."""
        shape = tuple(shape)
        array = self.data(shape, dtype)
        for value, known in self.weights:
            if known.dtype == dtype and known.shape == shape and self.chance(0.4):
                return value if self.chance(0.7) else self.constant(known, dtype)
            if known.dtype == dtype and known.T.shape == shape and self.chance(0.3):
                array = known.T
        self.weights.append((self.constant(array, dtype), array))
        return self.weights[-1][0]

    def op(
        self,
        op_type: str,
        inputs: Sequence[Value | None],
        shapes: Sequence[Shape] | None = None,
        dtype: np.dtype[Any] | None = None,
        exact: bool = True,
        **attributes: Any,
    ) -> Value:
        """By default the result has the type of the first input and the shape of all, broadcast."""
        given = [it for it in inputs if it]
        shapes = broadcast(given) if shapes is None else shapes
        return self.several(op_type, inputs, [shapes], dtype, exact, **attributes)[0]

    def several(
        self,
        op_type: str,
        inputs: Sequence[Value | None],
        outputs: Sequence[Sequence[Shape]],
        dtype: np.dtype[Any] | None = None,
        exact: bool = True,
        **attributes: Any,
    ) -> list[Value]:
        given = [it for it in inputs if it]
        first = given[op_type == "Where"]
        spelling = f"tensor({onnx.TensorProto.DataType.Name(first.element_type).lower()})"
        require(spelling in _allowed_types(op_type, self.opset))
        dtype = first.dtype if dtype is None else dtype
        exact = all(it.exact for it in given) and (exact or dtype.kind != "f")
        values = [Value(self.name(), dtype, tuple(shapes), exact) for shapes in outputs]
        for value in values:
            require(len({len(shape) for shape in value.shapes}) == 1 and value.rank <= 5)
            require(
                all(
                    math.prod(it) <= MAX_ELEMENTS and min(it, default=0) >= 0 for it in value.shapes
                )
            )
        self.node(op_type, [it.name if it else "" for it in inputs], values, **attributes)
        return values

    def node(self, op_type: str, inputs: list[str], outputs: Sequence[Value], **rest: Any) -> None:
        while inputs and not inputs[-1]:
            inputs.pop()
        self.nodes.append(helper.make_node(op_type, inputs, [it.name for it in outputs], **rest))

    def with_axes(
        self, op_type: str, x: Value, axes: Sequence[int], shapes: Sequence[Shape], **rest: Any
    ) -> Value:
        late = op_type.startswith("Reduce") and op_type != "ReduceSum"
        if self.opset >= (18 if late else 13):
            return self.op(op_type, [x, self.constant(axes)], shapes, **rest)
        return self.op(op_type, [x], shapes, axes=axes, **rest)

    def cast(self, x: Value, dtype: Any) -> Value:
        dtype = np.dtype(dtype)
        return self.op("Cast", [x], dtype=dtype, to=helper.np_dtype_to_tensor_dtype(dtype))

    def graph(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> onnx.GraphProto:
        return helper.make_graph(self.nodes, self.name(), inputs, outputs, self.initializers)
