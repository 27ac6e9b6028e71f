"""The operators that toolkit/ops/rows.cc describes, read from its source."""

import re
from functools import cache
from pathlib import Path

import onnx

_ROWS = Path(__file__).parents[2] / "toolkit/ops/rows.cc"


@cache
def described() -> frozenset[tuple[str, str]]:
    """As pairs of a domain and a name."""
    parts = _ROWS.read_text().split("kMicrosoft[]")
    return frozenset(
        (domain, name)
        for domain, part in zip(("", "com.microsoft"), parts, strict=True)
        for name, category in re.findall(r'\{"(\w+)",\s+(\w+)', part)
        if category != "kUndescribed"
    )


def _used(graph: onnx.GraphProto | onnx.FunctionProto) -> set[tuple[str, str]]:
    used = set()
    for node in graph.node:
        used.add(("" if node.domain == "ai.onnx" else node.domain, node.op_type))
        for attribute in node.attribute:
            used |= _used(attribute.g)
    return used


def assert_new_operators_are_described(original: onnx.ModelProto, result: onnx.ModelProto) -> None:
    """An operator without a row would be opaque to every later pass."""
    before = _used(original.graph).union(*map(_used, original.functions))
    missing = _used(result.graph) - before - described()
    assert not missing, f"a pass makes {missing}, which toolkit/ops/rows.cc must describe"
