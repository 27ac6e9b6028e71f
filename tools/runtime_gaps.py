"""Lists the standard operators that ONNX Runtime runs at one opset and not at the next.

Run it with each version of the runtime that the tests use, and merge the results:

    export ORT_DISABLE_TELEMETRY=1
    for python in OLD NEW; do $python tools/runtime_gaps.py; done | sort -u \\
        > toolkit/ops/runtime_gaps.inc
"""

import functools

import onnx
import onnxruntime
from onnx import helper
from onnxruntime.capi import _pybind_state as runtime

_OPEN_ENDED = 2**31 - 1
_OLDEST_OPSET = 7


@functools.cache
def _kernels() -> dict[str, list[tuple[int, int]]]:
    """The ranges of versions that each operator has a kernel for."""
    kernels: dict[str, list[tuple[int, int]]] = {}
    for kernel in runtime.get_all_opkernel_def():
        if not kernel.domain and kernel.provider == "CPUExecutionProvider":
            kernels.setdefault(kernel.op_name, []).append(kernel.version_range)
    return kernels


def _has_kernel(schema: onnx.defs.OpSchema) -> bool:
    since = schema.since_version
    # A kernel without a last version serves only the version that it was written for.
    ranges = _kernels().get(schema.name, [])
    return any(first == since or first < since <= last < _OPEN_ENDED for first, last in ranges)


def _loads(schema: onnx.defs.OpSchema, opset: int) -> bool:
    """Without a kernel the runtime expands the operator's definition. Tries that on floats."""
    inputs = [f"x{i}" for i in range(schema.min_input)]
    graph = helper.make_graph(
        [helper.make_node(schema.name, inputs, ["y"])],
        "probe",
        [helper.make_tensor_value_info(it, onnx.TensorProto.FLOAT, None) for it in inputs],
        [onnx.ValueInfoProto(name="y")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    try:
        onnxruntime.InferenceSession(model.SerializeToString())
    except Exception:
        return False
    return True


def _runs(op_type: str, opset: int) -> bool:
    if not onnx.defs.has(op_type, opset):
        return False
    schema = onnx.defs.get_schema(op_type, opset)
    return _has_kernel(schema) or _loads(schema, opset)


def main() -> None:
    onnxruntime.set_default_logger_severity(4)
    newest = max(first for ranges in _kernels().values() for first, _ in ranges)
    for schema in onnx.defs.get_all_schemas_with_history():
        name, since = schema.name, schema.since_version
        is_judged = not schema.domain and not schema.deprecated and _OLDEST_OPSET < since <= newest
        if is_judged and _runs(name, since - 1) and not _runs(name, since):
            print(f'{{"{name}", {since}}},')


if __name__ == "__main__":
    main()
