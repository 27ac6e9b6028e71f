"""A model's weights as NumPy arrays."""

from collections.abc import Iterator, Mapping
from typing import Any

from numpy.typing import ArrayLike, NDArray

from . import _native, _tensor


def _by_name(values: list[_native.Value]) -> dict[str, _native.Value]:
    return {it.name().decode(errors="surrogateescape"): it for it in values}


def _tensor_of(weight: _native.Value) -> _tensor.Tensor:
    tensor = weight.weight()
    assert tensor
    return _tensor.wrap(tensor)


class Weights(Mapping[str, NDArray[Any]]):
    """The main graph's constant initializers, apart from strings.

    Reading one gives a read-only copy. Assigning borrows the array, which must stay unchanged; the
    name is that of a weight of the same type and shape, or of an input, which becomes a weight.
    Types that NumPy lacks need the onnx package, and are its arrays.
    """

    def __init__(self, graph: _native.Graph) -> None:
        self._graph = graph
        self._is_edited = False
        self._lists: tuple[dict[str, _native.Value], dict[str, _native.Value]] | None = None

    def _note_edit_of_graph(self) -> None:
        self._is_edited, self._lists = True, None

    def _list(self) -> tuple[dict[str, _native.Value], dict[str, _native.Value]]:
        if self._lists is None:
            weights = [it for it in self._graph.weights() if _tensor_of(it).dtype != "string"]
            self._lists = _by_name(self._graph.inputs()), _by_name(weights)
        return self._lists

    @property
    def _inputs(self) -> dict[str, _native.Value]:
        return self._list()[0]

    @property
    def _weights(self) -> dict[str, _native.Value]:
        return self._list()[1]

    def __len__(self) -> int:
        return len(self._weights)

    def __iter__(self) -> Iterator[str]:
        return iter(self._weights)

    def __contains__(self, name: object) -> bool:
        return name in self._weights

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name in self._inputs:
            raise KeyError(f"{name!r} is an input; freeze_inputs=True makes weights of defaults")
        return _tensor_of(self._weights[name]).numpy()

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        value = self._inputs.get(name) or self._weights[name]
        weight = self._graph.set_weight(value, _tensor.borrow(values))
        self._graph.check_edits()
        self._weights[name] = weight
        self._inputs.pop(name, None)
        self._is_edited = True
