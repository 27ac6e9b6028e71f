"""Whole random models: chains of steps, with control flow and functions around further chains."""

import random
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.differential.generator import compute, layout, search, sizes
from tests.differential.generator.builder import (
    BOOL,
    FLOAT,
    HALF,
    INT,
    RUNS,
    Builder,
    UnfitError,
    Value,
    require,
)

OPSETS = [7, 8, 9, 10, 11, 11, 12, 13, 13, 14, 15, 16, 17, 17, 18, 18, 19, 20, 21, 22, 23, 24, 26]
_MAX_DEPTH = 2


@dataclass
class Case:
    model: onnx.ModelProto
    feeds: list[dict[str, Any]]


def _chain(b: Builder, x: Value, length: int) -> Value:
    """Steps that each read the last result, or at times an earlier one."""
    steps = [*layout.STEPS, *compute.STEPS, *(_NESTING if b.depth < _MAX_DEPTH else [])]
    step = b.rng.choice(steps)
    for _ in range(8 * length):
        if length == 0:
            break
        # Most rewrites need two of a kind in a row.
        step = step if b.chance(0.2) else b.rng.choice(steps)
        before = len(b.nodes), len(b.initializers), len(b.pool), len(b.weights)
        try:
            x = step(b, x if b.chance(0.85) else b.rng.choice(b.pool))
        except UnfitError:
            del b.nodes[before[0] :], b.initializers[before[1] :]
            del b.pool[before[2] :], b.weights[before[3] :]
            continue
        b.pool.append(x)
        length -= 1
    return x


def _result(b: Builder, x: Value) -> Value:
    """`x`, as the output of a node of this graph."""
    return x if b.nodes and x.name in b.nodes[-1].output else b.op("Identity", [x])


def _chain_to_same_shape(b: Builder, x: Value) -> Value:
    b.pool.append(x)
    y = compute.floats(b, _chain(b, x, b.pick(1, 2, 3)))
    if y.shapes != x.shapes:
        total = b.op("ReduceSum", [y], [()] * RUNS, keepdims=0)
        y = b.op("Add", [x, total])
    return b.op("Tanh", [y], exact=False)


def _branch(b: Builder, x: Value) -> Value:
    flags = [it for it in b.pool if it.dtype == BOOL and it.numbers]
    test = (
        b.pick(b.constant(b.pick(0, 1), BOOL), *flags[:1])
        if b.chance(0.5)
        else sizes.condition(b, x)
    )
    yes, no = b.subgraph(), b.subgraph()
    first = _result(yes, _chain(yes, x, b.pick(0, 1, 2)))
    second = _result(no, _chain(no, x, b.pick(0, 1, 2)))
    require((first.dtype, first.rank) == (second.dtype, second.rank))
    require(b.opset >= 11 or first.shapes == second.shapes)
    shapes = tuple(
        (first if holds else second).shapes[run] for run, holds in enumerate(test.numbers)
    )
    outputs = [Value(b.name(), first.dtype, shapes, first.exact and second.exact)]
    results = [[first], [second]]
    if b.chance(0.3):
        outputs.append(replace(x, name=b.name()))
        results = [[first, yes.op("Identity", [x])], [second, no.op("Identity", [x])]]
        b.pool.append(outputs[1])
    graphs = [
        it.graph([], [v.declared(False) for v in own])
        for it, own in zip((yes, no), results, strict=True)
    ]
    b.node("If", [test.name], outputs, then_branch=graphs[0], else_branch=graphs[1])
    return outputs[0]


def _loop(b: Builder, x: Value) -> Value:
    x, body, trips = compute.floats(b, x), b.subgraph(), b.pick(0, 1, 2, 3)
    step, more = (Value(b.name(), dtype, ((),) * RUNS) for dtype in (INT, BOOL))
    state = replace(x, name=b.name(), exact=False)
    final, stacked = replace(state, name=b.name()), replace(state, name=b.name())
    if x.rank > 0 and b.chance(0.3):
        # The state grows, so that its first shape says nothing about the next.
        record = body.cast(body.op("Size", [state], [()] * RUNS, INT), FLOAT)
        result = layout.join(body, [state, x], 0)
        final = replace(final, shapes=tuple(x.mapped(lambda s: (s[0] * (trips + 1), *s[1:]))))
    else:
        body.pool.append(step)
        result = _chain_to_same_shape(body, state)
        record = body.op("Neg", [result])
    outputs = [body.op("Identity", [more]), result, record]
    graph = body.graph(
        [step.declared(), more.declared(), state.declared()], [it.declared() for it in outputs]
    )
    inputs = [b.constant(trips).name, b.constant(True, BOOL).name, x.name]
    b.node("Loop", inputs, [final, stacked], body=graph)
    if trips > 0 and record.rank < 5:
        b.pool.append(replace(stacked, shapes=tuple(record.mapped(lambda s: (trips, *s)))))
    return final


def _scan(b: Builder, x: Value) -> Value:
    require(b.opset >= 9 and all(0 not in shape for shape in x.shapes))
    x, body, axis = compute.floats(b, x), b.subgraph(), b.axis(x.rank)
    row = Value(b.name(), FLOAT, tuple(x.mapped(lambda s: layout.resized(s, axis))), x.exact)
    state = Value(b.name(), FLOAT, ((),) * RUNS, exact=False)
    body.pool.append(state)
    result = _chain_to_same_shape(body, row)
    total = body.op("Add", [state, body.op("ReduceSum", [result], state.shapes, keepdims=0)])
    graph = body.graph([state.declared(), row.declared()], [total.declared(), result.declared()])
    outputs = [replace(state, name=b.name()), replace(x, name=b.name(), exact=False)]
    attributes = {"scan_input_axes": [axis], "scan_output_axes": [axis], "num_scan_inputs": 1}
    b.node("Scan", [b.weight([]).name, x.name], outputs, body=graph, **attributes)
    b.pool.append(outputs[0])
    return outputs[1]


def _call(b: Builder, x: Value) -> Value:
    """Calls a new function, at times twice and with another attribute."""
    formal = replace(x, name=b.name())
    body = replace(b.subgraph(), pool=[formal], weights=[], in_function=True)
    result = body.op("LeakyRelu", [compute.floats(body, _chain(body, formal, b.pick(1, 2, 3)))])
    slope = body.nodes[-1].attribute.add(name="alpha", ref_attr_name="slope")
    slope.type = onnx.AttributeProto.FLOAT
    name = b.name().upper()
    imports = [helper.make_opsetid("", b.opset), helper.make_opsetid("local", 1)]
    b.functions.append(
        helper.make_function(
            "local", name, [formal.name], [result.name], body.nodes, imports, ["slope"]
        )
    )
    for _ in range(b.pick(1, 2)):
        b.pool.append(replace(result, name=b.name(), exact=False))
        b.node(name, [x.name], b.pool[-1:], domain="local", slope=b.pick(None, 0.5, 2.0))
    return b.pool[-1]


def _search(b: Builder, x: Value) -> Value:
    """Leaves generated tokens in the pool. The search's step reads a chain from `x`."""
    require(b.opset >= 13 and b.depth == 0)
    x = compute.floats(b, x)
    step = b.subgraph()
    total = step.op("ReduceSum", [_chain_to_same_shape(step, x)], [()] * RUNS, keepdims=0)
    b.pool.append(search.greedy_search(b, step, total, [x]))
    return x


_NESTING = [_branch, _branch, _branch, _loop, _scan, _call, _search]


def _add_inputs(b: Builder) -> tuple[list[onnx.ValueInfoProto], list[dict[str, Any]]]:
    """In the first run the symbols are equal, in the second 1, and in the last some may be 0.
    At times the model calls them all by one name, as careless exports do."""
    names = dict(zip("NMK", b.pick("NMK", "NMK", "NMK", "NNN"), strict=True))
    zeros = [0, 0, 3] if b.chance(0.5) else [1, 2, 5]
    symbols = {it: (2, 1, b.pick(2, 3, 4), b.rng.choice(zeros)) for it in "NMK"}
    declared: list[onnx.ValueInfoProto] = []
    feeds: list[dict[str, Any]] = [{} for _ in range(RUNS)]
    dims: list[Any] = []
    for _ in range(b.pick(1, 2, 2, 3)):
        if not declared or b.chance(0.6):
            dims = [
                b.pick(*symbols)
                if b.chance(0.6 if axis == 0 else 0.25)
                else b.pick(1, 2, 2, 3, 4, 4)
                for axis in range(b.pick(0, 1, 2, 2, 2, 3, 3, 3, 4, 4))
            ]
        shapes = tuple(
            tuple(symbols[it][run] if it in symbols else it for it in dims) for run in range(RUNS)
        )
        value = Value(b.name(), b.pick(*[FLOAT] * 6, HALF, INT, np.dtype("int32"), BOOL), shapes)
        stated = [None if b.chance(0.1) else names.get(it, it) for it in dims]
        declared.append(helper.make_tensor_value_info(value.name, value.element_type, stated))
        for feed, shape in zip(feeds, shapes, strict=True):
            feed[value.name] = b.data(shape, value.dtype)
        if len(set(shapes)) == 1 and b.chance(0.2):
            b.initializers.append(
                numpy_helper.from_array(b.data(shapes[0], value.dtype), value.name)
            )
        b.pool.append(value)
    if b.chance(0.3):
        flag = Value(b.name(), BOOL, ((),) * RUNS, numbers=(0, 1, 1, 0))
        declared.append(flag.declared())
        for feed, number in zip(feeds, flag.numbers, strict=True):
            feed[flag.name] = np.array(bool(number))
        b.pool.append(flag)
    return declared, feeds


def generate(seed: int) -> Case:
    rng = random.Random(seed)
    b = Builder(rng, rng.choice(OPSETS))
    inputs, feeds = _add_inputs(b)
    last = _result(b, _chain(b, b.pool[0], rng.randint(2, 12)))
    computed = {name for node in b.nodes for name in node.output}
    values = [it for it in b.pool if it.name in computed]
    read = {name for node in b.nodes for name in node.input}
    outputs = {it.name: it for it in values if b.chance(0.1 if it.name in read else 0.9)}
    outputs[last.name] = last
    graph = b.graph(inputs, [it.declared() for it in outputs.values()])
    if b.chance(0.2):
        # As left behind by a tool that made a traced model's inputs dynamic.
        stale = {it.name: it for it in values if it.name not in outputs}
        for it in stale.values():
            graph.value_info.append(
                helper.make_tensor_value_info(it.name, it.element_type, it.shapes[0])
            )
    imports = [helper.make_opsetid("", b.opset)]
    version = max(8 if b.functions else 4, helper.find_min_ir_version_for(imports))
    imports += [helper.make_opsetid("local", 1)] * bool(b.functions)
    imports += [helper.make_opsetid("com.microsoft", 1)] * any(
        it.domain == "com.microsoft" for it in b.nodes
    )
    return Case(
        helper.make_model(graph, opset_imports=imports, functions=b.functions, ir_version=version),
        feeds,
    )
