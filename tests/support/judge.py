"""Judges models with stock onnx and ONNX Runtime."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

Feeds = Mapping[str, Any]


def session(model: Path | bytes, optimized: bool = False, reuse: bool = True) -> Any:
    """On one thread, and with ONNX Runtime's own rewrites off unless `optimized`. With `reuse` it
    shares buffers by the names of their sizes, and fails where those mislead."""
    options = onnxruntime.SessionOptions()
    options.enable_mem_reuse = reuse
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def gpu_session(model: Path | bytes) -> Any:
    """On the CUDA provider, at default settings."""
    onnxruntime.preload_dlls()
    # TF32 would round every float32 product to 10 bits.
    session = onnxruntime.InferenceSession(
        model, providers=[("CUDAExecutionProvider", {"use_tf32": 0})]
    )
    assert "CUDAExecutionProvider" in session.get_providers()
    session.disable_fallback()
    return session


def is_newer_than(release: str) -> bool:
    """Whether ONNX Runtime is of a later release than, say, "1.26"."""
    own, given = (tuple(map(int, it.split(".")[:2])) for it in (onnxruntime.__version__, release))
    return own > given


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            for subgraph in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                yield from all_nodes(subgraph)


def operators(model: onnx.ModelProto) -> Counter[str]:
    """The nodes at every depth, by operator."""
    return Counter(node.op_type for node in all_nodes(model.graph))


def interface(model: onnx.ModelProto) -> list[tuple[str, onnx.TypeProto]]:
    """The inputs and outputs. Before IR version 4, initializers are inputs in name only."""
    constants = {it.name for it in model.graph.initializer} if model.ir_version < 4 else set()
    values = [it for it in model.graph.input if it.name not in constants]
    return [(it.name, it.type) for it in [*values, *model.graph.output]]


def relative_error(actual: Any, expected: Any) -> float:
    """The relative L2 error, or the absolute one against zeros. Shapes must match, and so must
    whatever is not a finite number; else the error is infinite."""
    if isinstance(expected, list):
        if len(actual) != len(expected):
            return np.inf
        return max(map(relative_error, actual, expected), default=0.0)
    if not isinstance(expected, np.ndarray):
        return 0.0 if actual == expected else np.inf
    if actual.shape != expected.shape:
        return np.inf
    if expected.dtype.kind != "f":
        return 0.0 if np.array_equal(actual, expected) else np.inf
    finite = np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return np.inf
    wanted = expected[finite].astype(np.float64)
    error = np.linalg.norm(actual[finite].astype(np.float64) - wanted) / (
        np.linalg.norm(wanted) or 1.0
    )
    return float(error) if np.isfinite(error) else np.inf


def assert_close(actual: list[Any], expected: list[Any], tolerance: float) -> None:
    for index, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        error = relative_error(got, wanted)
        assert error <= tolerance, f"output {index} is off by {error}:\n{got}\nis not\n{wanted}"


def is_right_at_default_settings(model: Path | bytes, feeds: Feeds, tolerance: float) -> bool:
    """ONNX Runtime's own rewrites break some models. No result of those is held to them."""
    expected = session(model).run(None, feeds)
    try:
        return (
            relative_error(session(model, optimized=True).run(None, feeds), expected) <= tolerance
        )
    except Exception:
        return False


def assert_same_results(
    original: Path | bytes, result: Path | bytes, runs: Iterable[Feeds], tolerance: float
) -> None:
    """With ONNX Runtime's rewrites off, and at its default settings."""
    before, after = session(original), session(result)
    for feeds in runs:
        expected = before.run(None, feeds)
        assert_close(after.run(None, feeds), expected, tolerance)
        if is_right_at_default_settings(original, feeds, tolerance):
            assert_close(session(result, optimized=True).run(None, feeds), expected, tolerance)
