"""Writes toolkit/ops/runtime_schemas.inc from the installed ONNX Runtime's registry of schemas.

Run it with the release that onnxmill links:

    env=$(tools/environment python)
    PYTHONPATH=$env/newest $env/bin/python tools/runtime_schemas.py

toolkit/ops/runtime_schemas.cc describes the format, and reads it.
"""

import os
from pathlib import Path
from typing import Any

import onnx

PATH = Path(__file__).parents[1] / "toolkit/ops/runtime_schemas.inc"
# Its other domains hold the layouts that it makes for itself as it loads a model.
_DOMAINS = ("", "com.microsoft")


def _slot(slot: Any) -> str:
    marks = {"Single": "", "Optional": "?", "Variadic": "*" if slot.isHomogeneous else "+"}
    return f"{slot.name}:{slot.typeStr}{marks[slot.option.name]}"


def _types(schema: Any) -> list[str]:
    allowed = {it.typeStr: sorted(it.types) for it in [*schema.inputs, *schema.outputs]}
    return [f"{variable}={'|'.join(types)}" for variable, types in sorted(allowed.items())]


def _attributes(schema: Any) -> list[str]:
    return [
        f"{name}:{int(it.type)}{'' if it.required else '?'}"
        for name, it in sorted(schema.attributes.items())
    ]


def _row(schema: Any) -> str:
    head = (
        f'"{schema.domain}", "{schema.name}", {schema.since_version}, '
        f"{str(schema.deprecated).lower()}, {schema.min_input}, {schema.min_output}"
    )
    lists = [
        [_slot(it) for it in schema.inputs],
        [_slot(it) for it in schema.outputs],
        _types(schema),
        _attributes(schema),
    ]
    return "{" + ",\n ".join([head, *('"' + " ".join(it) + '"' for it in lists)]) + "},\n"


def render() -> str:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from onnxruntime.capi import _pybind_state as runtime

    def key(schema: Any) -> tuple[str, str, int]:
        return schema.domain, schema.name, schema.since_version

    standard = {key(it) for it in onnx.defs.get_all_schemas_with_history()}
    schemas = sorted(runtime.get_all_operator_schema(), key=key)
    rows = [_row(it) for it in schemas if it.domain in _DOMAINS and key(it) not in standard]
    release = onnxruntime.__version__
    return f"// Written by tools/runtime_schemas.py from ONNX Runtime {release}.\n" + "".join(rows)


if __name__ == "__main__":
    PATH.write_text(render())
