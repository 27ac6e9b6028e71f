"""Tells which nodes compute in which type, and runs models in true half-precision arithmetic."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from tests.support import command, judge

FLOAT = onnx.TensorProto.FLOAT
FLOAT16 = onnx.TensorProto.FLOAT16
BFLOAT16 = onnx.TensorProto.BFLOAT16


def convert(
    model: onnx.ModelProto, folder: Path, *flags: object, job: str = "convert"
) -> onnx.ModelProto:
    """The result of `onnxmill convert` or of another job, which must pass onnx's checker."""
    source, output = folder / "in.onnx", folder / "out.onnx"
    onnx.save(model, source)
    command.run(job, source, "-o", output, *flags)
    result = onnx.load(output)
    onnx.checker.check_model(result, full_check=True)
    return result


def typed_for(model: onnx.ModelProto, feeds: judge.Feeds) -> dict[str, Any]:
    """The feeds in the types that the model's inputs have."""
    types = {it.name: element_type(it.type) for it in model.graph.input}
    return {
        name: data.astype(onnx.helper.tensor_dtype_to_np_dtype(types[name]))
        for name, data in feeds.items()
    }


def all_graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in judge.all_nodes(graph):
        yield from (it.g for it in node.attribute if it.HasField("g"))


def element_type(declared: onnx.TypeProto) -> int:
    """Of a tensor, or of those in a sequence or an optional."""
    for kind in ("sequence_type", "optional_type"):
        if declared.HasField(kind):
            return element_type(getattr(declared, kind).elem_type)
    return int(declared.tensor_type.elem_type)


def weights(model: onnx.ModelProto) -> dict[str, int]:
    """The type of each initializer."""
    return {it.name: it.data_type for graph in all_graphs(model.graph) for it in graph.initializer}


def operators_in(model: onnx.ModelProto, *types: int) -> Counter[str]:
    """The nodes, other than casts, that read or write one of `types`."""
    inferred = onnx.shape_inference.infer_shapes(model)
    known = weights(model)
    for graph in all_graphs(inferred.graph):
        values = [*graph.input, *graph.output, *graph.value_info]
        known |= {it.name: element_type(it.type) for it in values}
    return Counter(
        node.op_type
        for node in judge.all_nodes(inferred.graph)
        if node.op_type != "Cast"
        and any(known.get(name) in types for name in [*node.input, *node.output])
    )


def run_in_true_half(model: onnx.ModelProto, feeds: judge.Feeds) -> list[Any]:
    """ONNX Runtime on a CPU computes most of a float16 model in float32, and hides overflow."""
    with np.errstate(all="ignore"):
        return list(ReferenceEvaluator(model).run(None, dict(feeds)))
