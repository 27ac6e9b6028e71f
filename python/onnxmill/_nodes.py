"""Nodes and values, which only read, and what can be asked about them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _native, _tensor
from ._errors import UsageError
from ._tensor import Tensor

Attribute = (
    int | float | str | Tensor | NDArray[Any] | Sequence[int] | Sequence[float] | Sequence[str]
)
_NativeValue: TypeAlias = _native.Value
_Native = TypeVar("_Native")
_NativeFacts = TypeVar("_NativeFacts", bound="_native.Facts")


@dataclass(eq=False)
class Scope:
    """What handles belong to: a model, which it keeps alive, or one call of a pass or a pattern."""

    owner: object = None
    on_edit: Callable[[], None] = lambda: None
    is_open: bool = True


class Handle(Generic[_Native]):
    def __init__(self, native: _Native, scope: Scope) -> None:
        self._unchecked = native
        self._scope = scope

    @property
    def _native(self) -> _Native:
        if not self._scope.is_open:
            kind = type(self).__name__
            raise UsageError(f"this {kind} was valid only during the call that was given it")
        return self._unchecked

    def _value(self, value: "Value | None") -> _NativeValue:
        """Unwraps an argument, which must be of the same scope."""
        return _native.Value() if value is None else self._own(value, Value)

    def _own(self, handle: "Handle[Any]", *kinds: type) -> Any:
        if not isinstance(handle, kinds):
            raise TypeError(f"expected a {kinds[0].__name__}, not {type(handle).__name__}")
        native = handle._native
        if handle._scope is not self._scope:
            raise UsageError(f"this {type(handle).__name__} is of another model")
        return native


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def unwrap_attribute(name: str, value: Attribute) -> Any:
    if isinstance(value, Tensor | np.ndarray):
        return _tensor.unwrap(value)
    plain = np.asarray(value)
    if plain.ndim > 1 or plain.dtype.kind not in "biufU":
        raise TypeError(f"attribute {name!r} can't hold {value!r}")
    return (plain.astype(np.int64) if plain.dtype.kind == "b" else plain).tolist()


def unwrap_attributes(attributes: Mapping[str, Attribute]) -> dict[str, Any]:
    return {name: unwrap_attribute(name, it) for name, it in attributes.items()}


class Size:
    """A size that depends on the inputs, such as batch*sequence. Constant ones are plain ints.

    `==` means equal in every run, and `!=` only that this is not proven.
    """

    def __init__(self, native: _native.Size) -> None:
        self._native = native

    @staticmethod
    def _wrap(native: _native.Size) -> "int | Size":
        constant = native.constant()
        return Size(native) if constant is None else constant

    @staticmethod
    def _unwrap(size: "int | Size") -> _native.Size:
        return size._native if isinstance(size, Size) else _native.Size(size)

    def __repr__(self) -> str:
        return _text(self._native.text())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Size) and self._native.equals(other._native)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __add__(self, other: "int | Size") -> "int | Size":
        return self._wrap(self._native.plus(self._unwrap(other)))

    def __mul__(self, other: "int | Size") -> "int | Size":
        return self._wrap(self._native.times(self._unwrap(other)))

    __radd__ = __add__
    __rmul__ = __mul__


_Named = TypeVar("_Named", _native.Value, _native.Node)


class _Item(Handle[_Named]):
    @property
    def name(self) -> str:
        return _text(self._native.name())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Item) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({repr(self.name) if self._scope.is_open else 'expired'})"

    def _identity(self) -> tuple[Scope, int]:
        return self._scope, self._unchecked.address()


class Value(_Item[_native.Value]):
    """An input, a weight, or the result of a node."""

    @property
    def producer(self) -> "Node | None":
        node = self._native.producer()
        return Node(node, self._scope) if node else None

    @property
    def users(self) -> "list[Node]":
        """Once for each use, in any subgraph."""
        return [Node(it, self._scope) for it in self._native.users()]

    @property
    def is_output(self) -> bool:
        return self._native.is_output()

    @property
    def weight(self) -> Tensor | None:
        """None for the default of an input too, which a run may override."""
        tensor = self._native.weight()
        return _tensor.wrap(tensor) if tensor else None


class Node(_Item[_native.Node]):
    @property
    def op(self) -> str:
        """Such as "Add", or outside the standard domain "com.microsoft.Attention"."""
        return _text(self._native.op())

    @property
    def inputs(self) -> tuple[Value | None, ...]:
        """None stands for one that is omitted."""
        return self._wrap(self._native.inputs())

    @property
    def outputs(self) -> tuple[Value | None, ...]:
        return self._wrap(self._native.outputs())

    def input(self, index: int) -> Value:
        """For an input that must be there."""
        return self._require(self._native.input(index), "input", index)

    def output(self, index: int = 0) -> Value:
        return self._require(self._native.output(index), "output", index)

    @property
    def attributes(self) -> Mapping[str, Any]:
        """Those that the node states, without defaults or subgraphs."""
        return MappingProxyType(
            {
                name: _tensor.wrap(it) if isinstance(it, _native.Tensor) else it
                for name, it in self._native.attributes().items()
            }
        )

    @property
    def is_removed(self) -> bool:
        """Whether an edit has taken it out of the graph since it was listed."""
        return self._native.is_removed()

    def _wrap(self, values: list[_native.Value]) -> tuple[Value | None, ...]:
        return tuple(Value(it, self._scope) if it.address() else None for it in values)

    def _require(self, value: _NativeValue, kind: str, index: int) -> Value:
        if not value.address():
            raise IndexError(f"{self.op} node {self.name!r} has no {kind} {index}")
        return Value(value, self._scope)


class Facts(Handle[_NativeFacts]):
    """What a `Graph` and a `Patch` can both be asked."""

    def dtype_of(self, value: Value) -> str | None:
        """Such as "float32", or None if that is not proven."""
        return _tensor.type_name(self._native.type_of(self._value(value)))

    def shape_of(self, value: Value) -> tuple[int | Size, ...] | None:
        """None if not even the rank is proven."""
        sizes = self._native.sizes_of(self._value(value))
        return None if sizes is None else tuple(map(Size._wrap, sizes))

    @property
    def opset(self) -> int:
        return self._native.opset()

    @property
    def target(self) -> str:
        """That of the job. Outside a pass it is "onnx"."""
        return self._native.target()

    def target_has(self, op: str) -> bool:
        """Whether the target has this standard operator at the model's opset."""
        return self._native.target_has(op)
