"""Serializes a ModelProto of any size to a file, a tensor at a time, without changing it.

Python's protobuf lends no view of a tensor's bytes and serializes nothing over 2 GiB. onnxmill's
reader has no such limit, so this writes the wire format itself around the large tensors.
"""

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

# A message with fewer elements than this goes through protobuf's own serializer.
_LARGE = 1 << 18

_HOLDERS = {
    "ModelProto": ("graph", "functions"),
    "GraphProto": ("node", "initializer", "sparse_initializer"),
    "FunctionProto": ("node", "attribute_proto"),
    "NodeProto": ("attribute",),
    "AttributeProto": ("t", "g", "sparse_tensor", "tensors", "graphs", "sparse_tensors"),
    "SparseTensorProto": ("values", "indices"),
}
_PACKED = ("float_data", "int32_data", "int64_data", "double_data", "uint64_data")
_LENGTH_DELIMITED = 2


def is_large(model: Any) -> bool:
    return _elements(model) >= 16 * _LARGE


def write(message: Any, file: BinaryIO) -> None:
    """`file` must be seekable."""
    kind = message.DESCRIPTOR.name
    if kind == "TensorProto":
        _write_all_but(("raw_data", *_PACKED), message, file)
        _write_elements(message, file)
        return
    _write_all_but(_HOLDERS[kind], message, file)
    for name, child in _children(message):
        number = message.DESCRIPTOR.fields_by_name[name].number
        elements = _elements(child)
        if elements < _LARGE:
            _write_bytes(number, child.SerializeToString(), file)
        else:
            with _delimited(number, elements, file):
                write(child, file)


def _children(message: Any) -> Iterator[tuple[str, Any]]:
    for name in _HOLDERS[message.DESCRIPTOR.name]:
        value = getattr(message, name)
        if hasattr(value, "extend"):
            yield from ((name, it) for it in value)
        elif message.HasField(name):
            yield name, value


def _elements(message: Any) -> int:
    """Goes by the dimensions, since asking for a tensor's size would copy it."""
    if message.DESCRIPTOR.name == "TensorProto":
        return 0 if message.data_location == message.EXTERNAL else abs(math.prod(message.dims))
    return sum(_elements(child) for _, child in _children(message))


def _write_all_but(left_out: tuple[str, ...], message: Any, file: BinaryIO) -> None:
    from google.protobuf.unknown_fields import UnknownFieldSet

    rest = {}
    for name in message.DESCRIPTOR.fields_by_name:
        if name not in left_out:
            value = getattr(message, name)
            if hasattr(value, "extend") or message.HasField(name):
                rest[name] = value
    file.write(type(message)(**rest).SerializeToString())
    for field in UnknownFieldSet(message):
        _write_unknown(field, file)


def _write_unknown(field: Any, file: BinaryIO) -> None:
    if field.wire_type == _LENGTH_DELIMITED:
        _write_bytes(field.field_number, field.data, file)
        return
    file.write(_varint(field.field_number << 3 | field.wire_type))
    if field.wire_type == 0:
        file.write(_varint(field.data))
    elif field.wire_type in (1, 5):
        file.write(struct.pack("<Q" if field.wire_type == 1 else "<I", field.data))
    else:
        for member in field.data:
            _write_unknown(member, file)
        file.write(_varint(field.field_number << 3 | 4))


def _write_elements(tensor: Any, file: BinaryIO) -> None:
    fields = tensor.DESCRIPTOR.fields_by_name
    if tensor.HasField("raw_data"):
        _write_bytes(fields["raw_data"].number, tensor.raw_data, file)
    for name in _PACKED:
        values = getattr(tensor, name)
        if not values:
            continue
        with _delimited(fields[name].number, len(values), file):
            for start in range(0, len(values), _LARGE):
                run = type(tensor)(**{name: values[start : start + _LARGE]}).SerializeToString()
                # A byte of tag, then the run's length, come before its elements.
                file.write(run[next(i for i in range(1, 7) if run[i] < 0x80) + 1 :])


def _write_bytes(number: int, data: bytes, file: BinaryIO) -> None:
    file.write(_varint(number << 3 | _LENGTH_DELIMITED) + _varint(len(data)))
    file.write(data)


@contextmanager
def _delimited(number: int, elements: int, file: BinaryIO) -> Iterator[None]:
    """Leaves room for the length, and fills it in afterwards."""
    width = 5 if elements < 1 << 30 else 8
    file.write(_varint(number << 3 | _LENGTH_DELIMITED) + bytes(width))
    start = file.tell()
    yield
    end = file.tell()
    file.seek(start - width)
    file.write(_varint(end - start, width))
    file.seek(end)


def _varint(value: int, width: int = 1) -> bytes:
    width = max(width, -(-value.bit_length() // 7))
    return bytes(value >> 7 * i & 0x7F | (0x80 if i + 1 < width else 0) for i in range(width))
