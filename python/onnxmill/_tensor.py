"""Tensors whose elements stay where they are, and their way to and from NumPy."""

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _native, _native_work
from ._errors import UsageError

# By the numbers of TensorProto.DataType. Where NumPy has the type, the name is NumPy's.
_NAMES = [
    {"float": "float32", "double": "float64"}.get(it, it)
    for it in map(_native.type_name, range(64))
]
_IN_NUMPY = {*range(1, 8), *range(9, 16)}


def type_name(number: int) -> str | None:
    return _NAMES[number] if 0 <= number < len(_NAMES) and _NAMES[number] != _NAMES[0] else None


def type_number(dtype: DTypeLike) -> int:
    name = dtype if isinstance(dtype, str) and dtype in _NAMES else np.dtype(dtype).name
    if name not in _NAMES:
        raise UsageError(f"ONNX has no type {name!r}")
    return _NAMES.index(name)


def borrow(values: ArrayLike) -> _native.Tensor:
    array = np.asarray(values)
    order = array.dtype.newbyteorder("=") if array.dtype.kind != "V" else None
    array = np.asarray(array, order, order="C")
    name = array.dtype.name
    if name == "bfloat16" or (name in _NAMES and _NAMES.index(name) in _IN_NUMPY):
        number, data = _NAMES.index(name), array.reshape(-1).view(np.uint8)
    else:
        proto = importlib.import_module("onnx").numpy_helper.from_array(array)
        number, data = proto.data_type, np.frombuffer(proto.raw_data, np.uint8)
    return _native.Tensor(number, list(array.shape), data)


def wrap(native: _native.Tensor) -> "Tensor":
    tensor = object.__new__(Tensor)
    tensor._native = native
    return tensor


def unwrap(values: "Tensor | ArrayLike") -> _native.Tensor:
    return (values if isinstance(values, Tensor) else Tensor(values))._native


class Tensor:
    """The elements of a weight, which are read only by `numpy` and when the model is saved.

    So `transpose` and the like cost nothing, whatever the size. An array that can be written to is
    copied; a read-only one, such as a `numpy.memmap` of mode "r", is borrowed. Python's own floats
    become float32, and its integers int64.
    """

    def __init__(self, values: ArrayLike) -> None:
        array = np.asarray(values)
        if array.dtype == np.float64 and not hasattr(values, "dtype"):
            array = array.astype(np.float32)
        self._native = borrow(array.copy() if array.flags.writeable else array)

    @property
    def dtype(self) -> str | None:
        """Such as "float32" or "bfloat16"."""
        return type_name(self._native.type())

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._native.dims())

    def __repr__(self) -> str:
        return f"Tensor({self.dtype}{list(self.shape)})"

    def numpy(self) -> NDArray[Any]:
        """A read-only copy. Types that NumPy lacks need the onnx package, and are its arrays."""
        data, number = np.empty(self._native.byte_size(), np.uint8), self._native.type()
        with _native_work.running():
            self._native.read(data)
        if number in _IN_NUMPY:
            array = data.view(_NAMES[number]).reshape(self.shape)
        else:
            onnx = importlib.import_module("onnx")
            proto = onnx.TensorProto(data_type=number, dims=self.shape, raw_data=data.tobytes())
            array = np.asarray(onnx.numpy_helper.to_array(proto))
        # Writing to a copy would seem to change the model.
        array.flags.writeable = False
        return array

    def transpose(self, permutation: Sequence[int]) -> "Tensor":
        return wrap(self._native.transposed(list(permutation)))

    def reshape(self, shape: Sequence[int]) -> "Tensor":
        return wrap(self._native.reshaped(list(shape)))

    def astype(self, dtype: DTypeLike) -> "Tensor":
        """Between float32, float64, float16 and bfloat16, by way of float32."""
        return wrap(self._native.cast(type_number(dtype)))

    def slice(self, axis: int, begin: int, end: int) -> "Tensor":
        """`begin` and `end` must lie within the axis."""
        return wrap(self._native.sliced(axis, begin, end))

    @staticmethod
    def concatenate(parts: "Sequence[Tensor | ArrayLike]", axis: int) -> "Tensor":
        return wrap(_native.Tensor.concatenate([unwrap(it) for it in parts], axis))
