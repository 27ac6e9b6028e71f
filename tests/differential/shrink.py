"""Makes a failing model small, by edits that leave it running and failing."""

from collections.abc import Callable, Iterator
from typing import Any

import onnx
from onnx import helper

from tests.differential.generator.graphs import Case
from tests.support import judge


def _copy(case: Case) -> Case:
    return Case(onnx.ModelProto.FromString(case.model.SerializeToString()), case.feeds)


def _subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [it.g for it in node.attribute if it.HasField("g")]


def _prune(graph: onnx.GraphProto) -> set[str]:
    """Removes what no output needs, and returns the names that are read."""
    needed = {it.name for it in graph.output}
    for index in reversed(range(len(graph.node))):
        node = graph.node[index]
        if needed.isdisjoint(node.output):
            del graph.node[index]
            continue
        needed.update(node.input, *map(_prune, _subgraphs(node)))
    for entries in (graph.initializer, graph.value_info):
        for entry in [it for it in entries if it.name not in needed]:
            entries.remove(entry)
    return needed


def _tidy(case: Case) -> Case:
    """Also declares the outputs as they now come out. Raises if the model is no longer valid."""
    graph = case.model.graph
    needed = _prune(graph)
    for value in [it for it in graph.input if it.name not in needed]:
        graph.input.remove(value)
    called = {node.op_type for node in judge.all_nodes(graph)}
    # A function comes after those that it calls.
    for function in reversed(list(case.model.functions)):
        if function.name in called:
            called.update(node.op_type for node in judge.all_nodes(function))
        else:
            case.model.functions.remove(function)
    feeds = [{it.name: feed[it.name] for it in graph.input} for feed in case.feeds]
    for output in graph.output:
        output.ClearField("type")
    results = judge.session(case.model.SerializeToString()).run(None, feeds[0])
    for output, result in zip(graph.output, results, strict=True):
        element = helper.np_dtype_to_tensor_dtype(result.dtype)
        output.type.CopyFrom(helper.make_tensor_type_proto(element, [None] * result.ndim))
    onnx.checker.check_model(case.model, full_check=True)
    return Case(case.model, feeds)


def _ending_at(case: Case, name: str) -> Case:
    case = _copy(case)
    del case.model.graph.output[:]
    case.model.graph.output.add(name=name)
    return case


def _starting_at(case: Case, index: int) -> Case:
    """With the results of a node as inputs."""
    names = list(case.model.graph.node[index].output)
    case = _copy(case)
    case.feeds = [dict(feed) for feed in case.feeds]
    for name in names:
        session = judge.session(_ending_at(case, name).model.SerializeToString())
        arrays = [
            session.run(None, {it: feed[it] for it in feed if it not in names})[0]
            for feed in case.feeds
        ]
        for feed, array in zip(case.feeds, arrays, strict=True):
            feed[name] = array
    for name in names:
        runs = zip(*(feed[name].shape for feed in case.feeds), strict=True)
        dims = [it[0] if len(set(it)) == 1 else "d" + "_".join(map(str, it)) for it in runs]
        element = helper.np_dtype_to_tensor_dtype(case.feeds[0][name].dtype)
        case.model.graph.input.append(helper.make_tensor_value_info(name, element, dims))
    del case.model.graph.node[index]
    return case


def _bypassing(case: Case, index: int) -> Case:
    case = _copy(case)
    nodes = list(judge.all_nodes(case.model.graph))
    old, new = nodes[index].output[0], nodes[index].input[0]
    for node in nodes:
        node.input[:] = [new if it == old else it for it in node.input]
    return case


def _without_declarations(case: Case) -> Case:
    case = _copy(case)
    del case.model.graph.value_info[:]
    return case


def _edits(case: Case) -> Iterator[tuple[Callable[..., Case], list[Any]]]:
    graph = case.model.graph
    yield _without_declarations, []
    yield from ((_ending_at, [name]) for node in graph.node for name in node.output)
    yield from ((_starting_at, [index]) for index in reversed(range(len(graph.node))))
    yield from ((_bypassing, [index]) for index, _ in enumerate(judge.all_nodes(graph)))


def _size(case: Case) -> tuple[int, int, int]:
    graph = case.model.graph
    return judge.operators(case.model).total(), len(graph.output), len(graph.value_info)


def shrink(case: Case, fails: Callable[[Case], bool]) -> Case:
    while True:
        for edit, arguments in _edits(case):
            try:
                smaller = _tidy(edit(case, *arguments))
            except Exception:
                continue
            if _size(smaller) < _size(case) and fails(smaller):
                case = smaller
                break
        else:
            return case
