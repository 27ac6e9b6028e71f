"""A graph, to read, build and edit."""

from collections.abc import Sequence
from typing import TypeVar

from numpy.typing import ArrayLike, DTypeLike

from . import _native, _tensor
from ._nodes import Attribute, Facts, Node, Value, unwrap_attribute, unwrap_attributes
from ._tensor import Tensor

# A size, the name of a dynamic one, or None for one without a name.
Shape = Sequence[int | str | None]
_Result = TypeVar("_Result")


def _dimensions(shape: Shape) -> list[int | str]:
    return [-1 if it is None else it for it in shape]


class Graph(Facts[_native.Graph]):
    """An edit that can't be made raises `UsageError`. What edits add up to, such as a cycle or a
    name given twice, is checked when the pass returns, or else by the next job."""

    @property
    def inputs(self) -> list[Value]:
        return [Value(it, self._scope) for it in self._native.inputs()]

    @property
    def outputs(self) -> list[Value]:
        return [Value(it, self._scope) for it in self._native.outputs()]

    @property
    def weights(self) -> list[Value]:
        return [Value(it, self._scope) for it in self._native.weights()]

    @property
    def nodes(self) -> list[Node]:
        """A copy of the list: in running order, and then those that were added since."""
        return [Node(it, self._scope) for it in self._native.nodes()]

    def subgraphs(self, node: Node) -> "dict[str, Graph]":
        """By their attributes, such as "then_branch"."""
        graphs = self._native.subgraphs(self._own(node, Node))
        return {name: Graph(it, self._scope) for name, it in graphs.items()}

    def note(self, text: str) -> None:
        """In a pass, adds a line to the job's summary."""
        self._native.note(text)

    def add_input(self, name: str, dtype: DTypeLike, shape: Shape) -> Value:
        added = self._native.add_input(name, _tensor.type_number(dtype), _dimensions(shape))
        return self._finish_edit(Value(added, self._scope))

    def add_output(self, name: str, value: Value, dtype: DTypeLike, shape: Shape) -> None:
        number = _tensor.type_number(dtype)
        self._native.add_output(name, self._value(value), number, _dimensions(shape))
        self._finish_edit(None)

    def add_weight(self, name: str, values: Tensor | ArrayLike) -> Value:
        added = self._native.add_weight(name, _tensor.unwrap(values))
        return self._finish_edit(Value(added, self._scope))

    def add(self, op: str, /, *inputs: Value | None, **attributes: Attribute) -> Value:
        """Adds a node with one output, as in `graph.add("Softmax", x, axis=-1)`."""
        return self.add_node(op, *inputs, outputs=1, **attributes).output()

    def add_node(
        self, op: str, /, *inputs: Value | None, outputs: int, **attributes: Attribute
    ) -> Node:
        operands = [self._value(it) for it in inputs]
        added = self._native.add_node(op, operands, unwrap_attributes(attributes), outputs)
        return self._finish_edit(Node(added, self._scope))

    def add_subgraph(self, node: Node, attribute: str) -> "Graph":
        added = self._native.add_subgraph(self._own(node, Node), attribute)
        return self._finish_edit(Graph(added, self._scope))

    def set_input(self, node: Node, index: int, value: Value | None) -> None:
        self._native.set_input(self._own(node, Node), index, self._value(value))
        self._finish_edit(None)

    def set_weight(self, value: Value, values: Tensor | ArrayLike) -> Value:
        """Gives a weight other contents of the same type and shape, or turns an input into one."""
        weight = self._native.set_weight(self._value(value), _tensor.unwrap(values))
        return self._finish_edit(Value(weight, self._scope))

    def set_attribute(self, node: Node, name: str, value: Attribute | None) -> None:
        """None removes it."""
        if value is None:
            self._native.remove_attribute(self._own(node, Node), name)
        else:
            self._native.set_attribute(self._own(node, Node), name, unwrap_attribute(name, value))
        self._finish_edit(None)

    def replace(self, old: Value, new: Value) -> None:
        """Moves every use but those by `new`'s own node, and removes what that leaves unused.
        Outputs keep their names."""
        self._native.replace(self._value(old), self._value(new))
        self._finish_edit(None)

    def rename(self, item: Value | Node, name: str) -> None:
        self._native.rename(self._own(item, Value, Node), name)
        self._finish_edit(None)

    def remove(self, node: Node) -> None:
        """Nothing may use its results. What only it used goes with it."""
        self._native.remove(self._own(node, Node))
        self._finish_edit(None)

    def remove_input(self, value: Value) -> None:
        """Nothing may use it."""
        self._native.remove_input(self._value(value))
        self._finish_edit(None)

    def remove_output(self, value: Value) -> None:
        """What that leaves unused goes too."""
        self._native.remove_output(self._value(value))
        self._finish_edit(None)

    def _finish_edit(self, result: _Result) -> _Result:
        self._scope.on_edit()
        self._native.check_edits()
        return result
