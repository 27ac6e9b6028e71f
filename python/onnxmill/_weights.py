"""A model's weights as NumPy arrays."""

import importlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native, _native_work

# By the numbers of TensorProto.DataType.
_NUMPY_TYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
    14: "complex64",
    15: "complex128",
}
_STRING = 8
_BFLOAT16 = 16
_ONNX_TYPES = {name: number for number, name in _NUMPY_TYPES.items()} | {"bfloat16": _BFLOAT16}


def _by_name(values: list[tuple[bytes, _native.Value]]) -> dict[str, _native.Value]:
    return {name.decode(errors="surrogateescape"): value for name, value in values}


class Weights(Mapping[str, NDArray[Any]]):
    """The main graph's constant initializers, apart from strings.

    Reading one gives a read-only copy. Assigning borrows the array, which must stay unchanged; the
    name is that of a weight of the same type and shape, or of an input, which becomes a weight.
    Types that NumPy lacks need the onnx package, and are its arrays.
    """

    def __init__(self, model: _native.Model) -> None:
        self._model = model
        self._is_edited = False
        self._inputs = _by_name(model.inputs())
        self._weights = _by_name([it for it in model.weights() if it[1].type() != _STRING])

    def __len__(self) -> int:
        return len(self._weights)

    def __iter__(self) -> Iterator[str]:
        return iter(self._weights)

    def __contains__(self, name: object) -> bool:
        return name in self._weights

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name in self._inputs:
            raise KeyError(f"{name!r} is an input; freeze_inputs=True makes weights of defaults")
        array = self._read(self._weights[name])
        # Writing to a copy would seem to change the model.
        array.flags.writeable = False
        return array

    @staticmethod
    def _read(value: _native.Value) -> NDArray[Any]:
        data = np.empty(value.byte_size(), np.uint8)
        with _native_work.running():
            value.read(data)
        if value.type() in _NUMPY_TYPES:
            return data.view(_NUMPY_TYPES[value.type()]).reshape(value.dims())
        onnx = importlib.import_module("onnx")
        proto = onnx.TensorProto(data_type=value.type(), dims=value.dims(), raw_data=data.tobytes())
        return np.asarray(onnx.numpy_helper.to_array(proto))

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        value = self._inputs.get(name) or self._weights[name]
        array = np.asarray(values)
        array = np.asarray(
            array, array.dtype.newbyteorder("=") if array.dtype.kind != "V" else None, order="C"
        )
        if array.dtype.name in _ONNX_TYPES:
            number, data = _ONNX_TYPES[array.dtype.name], array.reshape(-1).view(np.uint8)
        else:
            proto = importlib.import_module("onnx").numpy_helper.from_array(array)
            number, data = proto.data_type, np.frombuffer(proto.raw_data, np.uint8)
        self._weights[name] = self._model.set_weight(value, number, list(array.shape), data)
        self._inputs.pop(name, None)
        self._is_edited = True
