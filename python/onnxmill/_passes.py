"""Passes and patterns of the user's own."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from functools import partial

from numpy.typing import ArrayLike

from . import _native, _tensor
from ._graph import Graph
from ._nodes import Attribute, Facts, Handle, Node, Scope, Value, unwrap_attributes
from ._tensor import Tensor


class Operand(Handle[_native.Operand]):
    """A value that a patch will make."""


class Patch(Facts[_native.Patch]):
    """A change that a pattern proposes. Building one leaves the graph alone."""

    def constant(self, values: Tensor | ArrayLike) -> Operand:
        return Operand(self._native.constant(_tensor.unwrap(values)), self._scope)

    def add(self, op: str, /, *inputs: Value | Operand | None, **attributes: Attribute) -> Operand:
        """Plans a node with one output, as in `patch.add("Softmax", x, axis=-1)`."""
        return self.add_node(op, *inputs, outputs=1, **attributes)[0]

    def add_node(
        self, op: str, /, *inputs: Value | Operand | None, outputs: int, **attributes: Attribute
    ) -> list[Operand]:
        operands = [self._operand(it) for it in inputs]
        results = self._native.add_node(op, operands, unwrap_attributes(attributes), outputs)
        return [Operand(it, self._scope) for it in results]

    def replace(self, old: Value, new: Value | Operand) -> None:
        """`new` must equal `old` in type and shape, and must not be computed from it."""
        self._native.replace(self._value(old), self._operand(new))

    def decline(self, reason: str) -> None:
        """Drops the patch, and gives the reason in the job's report."""
        self._native.decline(reason)

    def _operand(self, it: Value | Operand | None) -> "_native.Operand":
        if not isinstance(it, Operand):
            return _native.Operand(self._value(it))
        operand: _native.Operand = self._own(it, Operand)
        return operand


@dataclass(frozen=True)
class Pattern:
    """A local rewrite. `match(node, patch)` sees every node of the operator `op`, at any depth, and
    again after a change nearby. Names, other uses and dead nodes are taken care of."""

    name: str
    op: str
    match: Callable[[Node, Patch], object]
    _: KW_ONLY
    repeats: bool = False


@dataclass(frozen=True)
class Pass:
    """`run(graph)` edits the main graph at will. It runs once, before simplification.

    With `repeats` it also takes part in every round of simplification, until nothing changes any
    more. It must then make no edit once its work is done.
    """

    name: str
    run: Callable[[Graph], object]
    _: KW_ONLY
    repeats: bool = False


def _run(it: Pass, graph: _native.Graph) -> None:
    scope = Scope()
    try:
        it.run(Graph(graph, scope))
    finally:
        scope.is_open = False


def _match(it: Pattern, node: _native.Node, patch: _native.Patch) -> None:
    scope = Scope()
    try:
        it.match(Node(node, scope), Patch(patch, scope))
    finally:
        scope.is_open = False


def register(
    passes: Iterable[Pass | Pattern] | Pass | Pattern,
    call: _native.Call,
    relay: Callable[..., bool],
) -> None:
    """`relay(function, *arguments)` makes each call, and catches what that raises."""
    for it in [passes] if isinstance(passes, Pass | Pattern) else passes:
        if isinstance(it, Pass):
            call.add_pass(it.name, partial(relay, _run, it), it.repeats)
        elif isinstance(it, Pattern):
            call.add_pattern(it.name, it.op, partial(relay, _match, it), it.repeats)
        else:
            raise TypeError(f"own_passes takes onnxmill.Pass and onnxmill.Pattern, not {it!r}")
