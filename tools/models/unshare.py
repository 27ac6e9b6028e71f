"""Gives every layer of an ALBERT export its own equal copy of the Q, K and V weights."""

import re
from pathlib import Path

import onnx

from .data_file import DataFile
from .interface import Interface

_PROJECTION = re.compile(r"/attention/(query|key|value)(_\d+)?/MatMul$")
_INLINE_BYTES = 1024


def unshare(source: Path, folder: Path) -> None:
    model = onnx.load(source / "model.onnx")
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    # The exporter hands the shared weights to the later layers through Identity nodes.
    projections = {node.input[1] for node in graph.node if _PROJECTION.search(node.name)}
    aliases = [n for n in graph.node if n.op_type == "Identity" and n.output[0] in projections]
    if not aliases:
        raise RuntimeError(f"found no shared Q, K or V weight in {source}")
    weights |= {node.output[0]: weights[node.input[0]] for node in aliases}
    for node in aliases:
        graph.node.remove(node)

    with (folder / "model.onnx.data").open("wb") as file:
        data = DataFile(file, "model.onnx.data")
        initializers = []
        for name, tensor in weights.items():
            payload = tensor.raw_data
            inline = len(payload) <= _INLINE_BYTES
            initializers.append(tensor if inline else data.add(name, tensor.dims, [payload]))
    del graph.initializer[:]
    graph.initializer.extend(initializers)
    onnx.save(model, folder / "model.onnx")
    Interface.load(source).save(folder)
