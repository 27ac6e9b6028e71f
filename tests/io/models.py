"""Builds the models of the loader's and the saver's tests, and judges what is saved."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.support import judge

FLOAT = TensorProto.FLOAT


def weight(name: str, count: int, seed: int | None = None) -> TensorProto:
    """Random floats, seeded by the name unless `seed` is given."""
    random = np.random.default_rng(list(name.encode()) if seed is None else seed)
    return numpy_helper.from_array(random.normal(size=count).astype(np.float32), name)


def constant(name: str, count: int) -> onnx.NodeProto:
    return helper.make_node("Constant", [], [name], value=weight(name, count))


def vector(name: str, count: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, FLOAT, [count])


def model_of(
    count: int,
    terms: Sequence[str],
    nodes: Sequence[onnx.NodeProto] = (),
    initializers: Sequence[TensorProto] = (),
    functions: Sequence[onnx.FunctionProto] = (),
) -> onnx.ModelProto:
    """y = x + the terms, all of `count` floats."""
    total = helper.make_node("Sum", ["x", *terms], ["y"])
    graph = helper.make_graph(
        [*nodes, total], "sum", [vector("x", count)], [vector("y", count)], initializers
    )
    opsets = [helper.make_opsetid("", 18)] + [helper.make_opsetid("local", 1)] * bool(functions)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10, functions=functions)


def sum_of_weights(weights: int = 4, count: int = 2048, prefix: str = "w") -> onnx.ModelProto:
    names = [f"{prefix}{i}" for i in range(weights)]
    return model_of(count, names, initializers=[weight(name, count) for name in names])


def branch(output: str, count: int) -> list[onnx.NodeProto]:
    """An If, on `x`, whose branches each hold an initializer and a Constant."""

    def arm(name: str) -> onnx.GraphProto:
        nodes = [
            constant(f"{name}_constant", count),
            helper.make_node("Add", [f"{name}_weight", f"{name}_constant"], [name]),
        ]
        weights = [weight(f"{name}_weight", count)]
        return helper.make_graph(nodes, name, [], [vector(name, count)], weights)

    arms = {"then_branch": arm(f"{output}_then"), "else_branch": arm(f"{output}_else")}
    return [
        helper.make_node("ReduceMax", ["x"], [f"{output}_most"], keepdims=0),
        helper.make_node("Cast", [f"{output}_most"], [f"{output}_if"], to=TensorProto.BOOL),
        helper.make_node("If", [f"{output}_if"], [output], **arms),
    ]


def typed(name: str, element_type: int, count: int) -> tuple[TensorProto, onnx.NodeProto]:
    """An initializer in a typed field, and a node that casts it to the floats `name`."""
    dtype = helper.tensor_dtype_to_np_dtype(element_type)
    values = (np.arange(count) * 37 % 201 - (0 if dtype.kind == "u" else 100)).astype(dtype)
    tensor = helper.make_tensor(f"{name}_stored", element_type, [count], values)
    return tensor, helper.make_node("Cast", [tensor.name], [name], to=FLOAT)


def add_metadata(model: onnx.ModelProto, size: int) -> onnx.ModelProto:
    """Gives every kind of part a doc string or a property of about `size` bytes."""
    model = onnx.shape_inference.infer_shapes(model)
    graph = model.graph
    nodes = [*judge.all_nodes(graph), *(node for it in model.functions for node in it.node)]
    parts: list[Any] = [
        model,
        graph,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ]
    for index, part in enumerate([*parts, *nodes, *model.functions]):
        part.doc_string = f"part {index} é"
        if part is not model:
            part.metadata_props.add(key="stack_trace", value=f"line {index}\n".ljust(size, "."))
    for node in [node for node in nodes if node.attribute][:1]:
        node.attribute[0].doc_string = "an attribute"
    helper.set_model_props(model, {"labels": "cat,dog", "license": "none"})
    return model


def every_place(count: int) -> onnx.ModelProto:
    """Has tensors of `count` elements wherever ONNX allows them, in each encoding."""
    kinds = {"half": TensorProto.FLOAT16, "double": TensorProto.DOUBLE, "long": TensorProto.INT64}
    kinds |= {"single": FLOAT, "short": TensorProto.INT16, "unsigned": TensorProto.UINT32}
    stored, casts = zip(*(typed(name, kind, count) for name, kind in kinds.items()), strict=True)
    given = helper.make_node("Constant", [], ["given"])
    given.attribute.add(name="value", type=onnx.AttributeProto.TENSOR, ref_attr_name="bias")
    body = [constant("own", count), given, *branch("inner", count)]
    body.append(helper.make_node("Sum", ["own", "given", "inner"], ["out"]))
    opsets = [helper.make_opsetid("", 18)]
    function = helper.make_function("local", "Terms", ["x"], ["out"], body, opsets, ["bias"])
    positions = numpy_helper.from_array(np.arange(0, count, 1, dtype=np.int64)[: count - 1])
    sparse = helper.make_sparse_tensor(weight("sparse", count - 1), positions, [count])
    nodes = [
        *casts,
        constant("fixed", count),
        *branch("chosen", count),
        helper.make_node("Terms", ["x"], ["called"], domain="local", bias=weight("bias", count)),
        helper.make_node("Constant", [], ["scattered"], sparse_value=sparse),
    ]
    terms = ["plain", *kinds, "fixed", "chosen", "called", "scattered"]
    return model_of(count, terms, nodes, [weight("plain", count), *stored], [function])


def tensors(message: Any) -> Iterator[TensorProto]:
    """Every TensorProto in a message, at any depth."""
    if isinstance(message, TensorProto):
        yield message
        return
    for known, value in message.ListFields():
        if known.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from tensors(inner)


def structure(path: Path) -> onnx.ModelProto:
    return onnx.load(path, load_external_data=False)


def places(path: Path) -> dict[str, tuple[str, int, int]]:
    """The location, offset and length of each external tensor, by name."""
    entries = {
        tensor.name: {entry.key: entry.value for entry in tensor.external_data}
        for tensor in tensors(structure(path))
        if tensor.data_location == TensorProto.EXTERNAL
    }
    return {
        name: (it["location"], int(it["offset"]), int(it["length"])) for name, it in entries.items()
    }


def save(model: onnx.ModelProto, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def point_at(tensor: TensorProto, **entries: object) -> bytes:
    """Makes the tensor external, and returns the bytes that it held."""
    contents: bytes = tensor.raw_data
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return contents


def save_external(model: onnx.ModelProto, path: Path, location: str = "") -> Path:
    """With the initializers in one data file. `model` stays as it is."""
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    location = location or f"{path.name}.data"
    data = b""
    for tensor in copy.graph.initializer:
        data += point_at(tensor, location=location, offset=len(data), length=len(tensor.raw_data))
    save(copy, path).with_name(location).write_bytes(data)
    return path


def assert_runs_like(path: Path, model: onnx.ModelProto) -> None:
    """Stock onnx loads and checks the file, and ONNX Runtime, as deployed, computes the same."""
    onnx.load(path)
    onnx.checker.check_model(path)
    count = model.graph.input[0].type.tensor_type.shape.dim[0].dim_value
    feeds = {"x": np.arange(count, dtype=np.float32)}
    expected = judge.session(model.SerializeToString()).run(None, feeds)
    for optimized in (False, True):
        judge.assert_close(judge.session(path, optimized).run(None, feeds), expected, 1e-6)


def listing(folder: Path) -> list[str]:
    """All that is under a folder, hidden or not."""
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def contents(folder: Path) -> dict[str, bytes]:
    return {
        name: (folder / name).read_bytes() for name in listing(folder) if (folder / name).is_file()
    }


def field_head(number: int, size: int) -> bytes:
    """The tag and length of a protobuf field of `size` bytes."""
    head = bytearray()
    for value in (number << 3 | 2, size):
        while value >= 0x80:
            head.append(value & 0x7F | 0x80)
            value >>= 7
        head.append(value)
    return bytes(head)


def field(number: int, value: bytes) -> bytes:
    return field_head(number, len(value)) + value
