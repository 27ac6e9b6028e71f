"""Plants one fault at a time in a model, of the kinds that a wrong rewrite leaves behind."""

from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_WRONG_SCALE = 0.9
# The defaults of the common frameworks.
_EPSILONS = (1e-12, 1e-6, 1e-5, 1e-3)
_BIAS_INPUTS = {
    "Add": (0, 1),
    "Conv": (2,),
    "Gemm": (2,),
    "InstanceNormalization": (2,),
    "LayerNormalization": (2,),
}
_OFF_BY_ONE = {"LessOrEqual": "Less", "GreaterOrEqual": "Greater"}

# Where the fault is, in words, and the edit that plants it.
Fault = tuple[str, Callable[[], None]]


@dataclass(frozen=True)
class _Site:
    """A node, with the constants and the producers that are in its scope, by name."""

    node: onnx.NodeProto
    graph: onnx.GraphProto
    constants: ChainMap[str, onnx.TensorProto]
    producers: ChainMap[str, onnx.NodeProto]

    @property
    def name(self) -> str:
        return str(self.node.name or self.node.output[0])

    def constant(self, index: int) -> onnx.TensorProto | None:
        return self.constants.get(self.node.input[index]) if index < len(self.node.input) else None

    def float_constant(self, index: int) -> onnx.TensorProto | None:
        tensor = self.constant(index)
        return tensor if tensor and tensor.data_type == onnx.TensorProto.FLOAT else None

    def attribute(self, name: str, default: Any = None) -> Any:
        found = [it for it in self.node.attribute if it.name == name]
        return helper.get_attribute_value(found[0]) if found else default

    def set_attribute(self, name: str, value: Any) -> None:
        others = [it for it in self.node.attribute if it.name != name]
        del self.node.attribute[:]
        self.node.attribute.extend([*others, helper.make_attribute(name, value)])

    def set_input(self, index: int, value: Any) -> None:
        """For this node alone: exporters share equal constants."""
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value), "planted"))
        self.node.input[index] = "planted"

    def forward(self, index: int) -> None:
        """Makes the node pass on that input and ignore the others."""
        self.node.op_type, self.node.input[:] = "Identity", [self.node.input[index]]


def _sites(graph: onnx.GraphProto, outer: _Site | None = None) -> Iterator[_Site]:
    constants = outer.constants.new_child() if outer else ChainMap()
    producers = outer.producers.new_child() if outer else ChainMap()
    constants.update({it.name: it for it in graph.initializer})
    for node in graph.node:
        producers.update(dict.fromkeys(node.output, node))
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            constants[node.output[0]] = node.attribute[0].t
        elif node.op_type == "Identity" and node.input[0] in constants:
            constants[node.output[0]] = constants[node.input[0]]
        site = _Site(node, graph, constants, producers)
        yield site
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _sites(attribute.g, site)


class _Planter:
    """Lists the faults of each kind that a model has room for. Plant only one of them."""

    def __init__(self, model: onnx.ModelProto, folder: Path) -> None:
        self._folder = folder
        self._sites = list(_sites(model.graph))

    def zeroed_weight(self) -> Iterator[Fault]:
        for weight in self._weights(least_rank=2):
            yield weight.name, partial(self._rewrite, weight, np.zeros_like)

    def transposed_weight(self) -> Iterator[Fault]:
        """The shape stays, as when a weight is written in one layout and read in the other."""
        for weight in self._weights(least_rank=2):
            yield weight.name, partial(self._rewrite, weight, lambda it: it.T.reshape(it.shape))

    def swapped_weights(self) -> Iterator[Fault]:
        last: dict[tuple[int, ...], onnx.TensorProto | None] = defaultdict(lambda: None)
        for weight in self._weights(least_rank=1):
            other, last[tuple(weight.dims)] = last[tuple(weight.dims)], weight
            if other:
                yield f"{other.name} and {weight.name}", partial(self._swap, other, weight)

    def wrong_axis(self) -> Iterator[Fault]:
        for site in self._of("Softmax", "LayerNormalization"):
            axis = site.attribute("axis", -1)
            yield site.name, partial(site.set_attribute, "axis", axis - 1)
        for site in self._of("ReduceMean"):
            if axes := site.attribute("axes"):
                yield site.name, partial(site.set_attribute, "axes", [it - 1 for it in axes])
            elif tensor := site.constant(1):
                yield site.name, partial(site.set_input, 1, self._read(tensor) - 1)

    def wrong_scale(self) -> Iterator[Fault]:
        for site in self._of("Softmax"):
            yield site.name, partial(self._scale_input, site)
        for site in self._of("Mul", "Div"):
            for index, value in self._scalars(site):
                yield site.name, partial(site.set_input, index, value * np.float32(_WRONG_SCALE))

    def wrong_epsilon(self) -> Iterator[Fault]:
        def others(epsilon: Any) -> list[float]:
            return [it for it in _EPSILONS if not 0.5 < it / epsilon < 2]

        for site in self._of("LayerNormalization", "InstanceNormalization", "BatchNormalization"):
            for wrong in others(site.attribute("epsilon", 1e-5)):
                yield f"{site.name}, {wrong}", partial(site.set_attribute, "epsilon", wrong)
        for site in self._of("Add"):
            for index, value in self._scalars(site):
                for wrong in others(value) if 0 < value <= max(_EPSILONS) else []:
                    edit = partial(site.set_input, index, np.full_like(value, wrong))
                    yield f"{site.name}, {wrong}", edit

    def wrong_mask(self) -> Iterator[Fault]:
        """One attention loses its mask, a mask loses one of its two conditions, such as padding
        or causality, or its comparison of positions is off by one."""
        scores = {site.node.input[0] for site in self._of("Softmax")}
        for site in self._of("Add"):
            if site.node.output[0] in scores:
                producer = site.producers.get(site.node.input[0])
                is_first = producer and producer.op_type in ("MatMul", "Mul", "Div")
                yield site.name, partial(site.forward, 0 if is_first else 1)
        for site in self._of("And"):
            for index in (0, 1):
                yield f"{site.name}, input {index}", partial(self._make_true, site, index)
        for site in self._of(*_OFF_BY_ONE):
            yield site.name, partial(setattr, site.node, "op_type", _OFF_BY_ONE[site.node.op_type])

    def dropped_bias(self) -> Iterator[Fault]:
        for site in self._of(*_BIAS_INPUTS):
            for index in _BIAS_INPUTS[site.node.op_type]:
                bias = site.float_constant(index)
                if bias and sum(size > 1 for size in bias.dims) == 1:
                    yield site.name, partial(site.set_input, index, np.zeros(bias.dims, np.float32))

    def _of(self, *operators: str) -> list[_Site]:
        return [site for site in self._sites if site.node.op_type in operators]

    def _weights(self, least_rank: int) -> list[onnx.TensorProto]:
        """In the order of their first use."""
        used = (it.float_constant(i) for it in self._sites for i in range(len(it.node.input)))
        found = {it.name: it for it in used if it and it.name}
        return [it for it in found.values() if sum(size > 1 for size in it.dims) >= least_rank]

    def _scalars(self, site: _Site) -> Iterator[tuple[int, Any]]:
        for index in range(len(site.node.input)):
            tensor = site.float_constant(index)
            if tensor and np.prod(tensor.dims) == 1:
                yield index, self._read(tensor)

    def _read(self, tensor: onnx.TensorProto) -> Any:
        # Reading external data would load it into the tensor itself.
        copy = onnx.TensorProto()
        copy.CopyFrom(tensor)
        return numpy_helper.to_array(copy, str(self._folder))

    def _rewrite(self, weight: onnx.TensorProto, change: Callable[[Any], Any]) -> None:
        weight.CopyFrom(numpy_helper.from_array(change(self._read(weight)), weight.name))

    def _swap(self, first: onnx.TensorProto, second: onnx.TensorProto) -> None:
        first_values, second_values = self._read(first), self._read(second)
        self._rewrite(first, lambda _: second_values)
        self._rewrite(second, lambda _: first_values)

    def _scale_input(self, site: _Site) -> None:
        self._apply_to_input(site, 0, "Mul", np.float32(_WRONG_SCALE))

    def _make_true(self, site: _Site, index: int) -> None:
        self._apply_to_input(site, index, "Or", True)

    def _apply_to_input(self, site: _Site, index: int, operator: str, operand: Any) -> None:
        node = helper.make_node(operator, [site.node.input[index], "planted"], ["planted_result"])
        site.set_input(index, operand)
        site.node.input[index] = node.output[0]
        site.graph.node.insert(list(site.graph.node).index(site.node), node)


KINDS: dict[str, Callable[[_Planter], Iterator[Fault]]] = {
    "zeroed": _Planter.zeroed_weight,
    "transposed": _Planter.transposed_weight,
    "swapped": _Planter.swapped_weights,
    "axis": _Planter.wrong_axis,
    "scale": _Planter.wrong_scale,
    "epsilon": _Planter.wrong_epsilon,
    "mask": _Planter.wrong_mask,
    "bias": _Planter.dropped_bias,
}


def mutants(original: Path, kind: str, seed: int) -> Iterator[tuple[str, onnx.ModelProto]]:
    """Each fault of that kind once, in a seeded order: where it is, and the model that has it.

    Weights in external data stay there unless the fault changes them, so save a mutant beside the
    original.
    """

    def fresh() -> tuple[onnx.ModelProto, list[Fault]]:
        model = onnx.load(original, load_external_data=False)
        return model, list(KINDS[kind](_Planter(model, original.parent)))

    random = np.random.default_rng([seed, list(KINDS).index(kind)])
    for index in random.permutation(len(fresh()[1])):
        model, faults = fresh()
        place, plant = faults[index]
        plant()
        yield place, model
