"""Builds small models around numpy weights, and quantizes them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from tests.support import command, judge


def normal(*shape: int, seed: int = 0) -> Any:
    return np.random.default_rng([seed, *shape]).standard_normal(shape, dtype=np.float32)


def build(text: str, weights: Mapping[str, Any], opset: int = 17) -> onnx.ModelProto:
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> {text}')
    for name, values in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values), name))
    return model


def write_samples(folder: Path, samples: Sequence[judge.Feeds]) -> Path:
    folder.mkdir(exist_ok=True)
    for index, feeds in enumerate(samples):
        np.savez(folder / f"{index:03}.npz", **feeds)
    return folder


def tensors(model: onnx.ModelProto) -> list[onnx.TensorProto]:
    """The initializers at every depth."""
    attributes = (it for node in judge.all_nodes(model.graph) for it in node.attribute)
    graphs = [model.graph, *(it.g for it in attributes if it.HasField("g"))]
    return [tensor for graph in graphs for tensor in graph.initializer]


@dataclass
class Quantized:
    original: onnx.ModelProto
    path: Path
    model: onnx.ModelProto
    report: Any

    @property
    def operators(self) -> Counter[str]:
        return judge.operators(self.model)

    def notes(self, topic: str) -> dict[str, Any]:
        return {it.get("subject"): it for it in self.report["notes"] if it["topic"] == topic}

    def array(self, name: str) -> Any:
        (tensor,) = (it for it in tensors(self.model) if it.name == name)
        return onnx.numpy_helper.to_array(tensor)

    def error(self, *samples: judge.Feeds) -> float:
        """The worst, with ONNX Runtime's own rewrites both off and on."""
        before = judge.session(self.original.SerializeToString())
        sessions = [judge.session(self.path, optimized) for optimized in (False, True)]
        return max(
            judge.relative_error(after.run(None, feeds), before.run(None, feeds))
            for after in sessions
            for feeds in samples
        )

    def kernels(self) -> Counter[str]:
        """The operators that ONNX Runtime runs once it has fused the model."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(self.path.with_name("fused.onnx"))
        onnxruntime.InferenceSession(self.path, options, providers=["CPUExecutionProvider"])
        return judge.operators(onnx.load(options.optimized_model_filepath))


def quantize(
    folder: Path,
    original: onnx.ModelProto,
    *flags: object,
    samples: Sequence[judge.Feeds] = (),
    job: str = "optimize",
) -> Quantized:
    """Quantizes weights of any size, and checks that the result is valid."""
    source, output = folder / "in.onnx", folder / "out.onnx"
    onnx.save(original, source)
    if samples:
        flags = (*flags, "--calibration", write_samples(folder / "samples", samples))
    report = command.report(job, source, "-o", output, "--min-elements", 0, *flags)
    model = onnx.load(output)
    onnx.checker.check_model(model, full_check=True)
    assert judge.interface(model) == judge.interface(original)
    return Quantized(original, output, model, report)
