"""Writes an external data file piece by piece."""

from collections.abc import Iterable, Sequence
from typing import BinaryIO

import onnx

_ALIGNMENT = 4096


class DataFile:
    """Appends tensors to `file`, which the model will know as `location`."""

    def __init__(self, file: BinaryIO, location: str) -> None:
        self._file = file
        self._location = location

    def add(self, name: str, shape: Sequence[int], pieces: Iterable[bytes]) -> onnx.TensorProto:
        """Writes a float32 tensor's bytes and returns the initializer that points at them."""
        self._file.write(bytes(-self._file.tell() % _ALIGNMENT))
        offset = self._file.tell()
        self._file.writelines(pieces)
        tensor = onnx.TensorProto(
            name=name,
            dims=shape,
            data_type=onnx.TensorProto.FLOAT,
            data_location=onnx.TensorProto.EXTERNAL,
        )
        place = {"location": self._location, "offset": offset, "length": self._file.tell() - offset}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        return tensor
