"""Lists what the installed onnx and ONNX Runtime say of every operator.

Compare the lists of two releases with diff to see what an upgrade changes. Each version of a
standard operator is given as its difference from the version before.
"""

import difflib
import os
from collections.abc import Iterator
from typing import Any

import onnx


def _interface(schema: Any, type_name: str) -> Iterator[str]:
    for kind, slots in (("input", schema.inputs), ("output", schema.outputs)):
        for index, slot in enumerate(slots):
            yield f"{kind} {index}: {slot.name}, {getattr(slot, type_name)}"
    for constraint in schema.type_constraints:
        for allowed in sorted(constraint.allowed_type_strs):
            yield f"{constraint.type_param_str} may be {allowed}"


def _description(schema: onnx.defs.OpSchema) -> list[str]:
    lines = [it.strip() for it in (schema.doc or "").splitlines() if it.strip()]
    for name, attribute in sorted(schema.attributes.items()):
        default = " ".join(str(attribute.default_value).split())
        lines.append(f"attribute {name} ({default}): {attribute.description}")
    if schema.has_function or schema.has_context_dependent_function:  # type: ignore[attr-defined]
        lines.append("onnx defines it by other operators")
    return [*lines, *_interface(schema, "type_str")]


def standard_operators() -> Iterator[str]:
    previous: dict[tuple[str, str], list[str]] = {}
    schemas = onnx.defs.get_all_schemas_with_history()
    for schema in sorted(schemas, key=lambda it: (it.domain, it.name, it.since_version)):
        name = f"{schema.domain or 'ai.onnx'}.{schema.name}-{schema.since_version}"
        lines = _description(schema)
        before = previous.get((schema.domain, schema.name), [])
        changes = list(difflib.unified_diff(before, lines, n=0, lineterm=""))[2:]
        yield name
        yield from (f"{name} {it}" for it in changes if not it.startswith("@@"))
        previous[schema.domain, schema.name] = lines


def runtime_operators() -> Iterator[str]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from onnxruntime.capi import _pybind_state as runtime

    for schema in sorted(runtime.get_all_operator_schema(), key=lambda it: it.name):
        if schema.domain == "com.microsoft":
            attributes = [f"attribute {it}" for it in sorted(schema.attributes)]
            for line in [*attributes, *_interface(schema, "typeStr")]:
                yield f"com.microsoft.{schema.name} {line}"
    kernels = {(it.op_name, it.version_range[0]) for it in runtime.get_all_opkernel_def()}
    yield from (f"kernel for {name}-{version}" for name, version in sorted(kernels))


if __name__ == "__main__":
    print(*standard_operators(), *runtime_operators(), sep="\n")
