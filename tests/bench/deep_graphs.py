"""Models of any depth, for measuring how time grows with the number of nodes."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnx.numpy_helper
import onnx.parser

_EXPORTS = Path(__file__).parents[2] / "testdata" / "exports"

_HEADER = """<ir_version: 8, opset_import: ["" : 17]>
g (float[B,S,8] v0) => (float[B,S,8] v{last})
<float[8,8] w = {{{weights}}}, int64[1] axes = {{0}}, int64[2] heads = {{2, 4}}>
"""
# Work for most passes: constants, shape arithmetic, repeats, no-ops and cancelling pairs.
_BLOCK = """
zero{i} = Constant <value_int = 0> ()      one{i} = Constant <value_int = 1> ()
dims{i} = Shape (v{i})
b{i} = Gather (dims{i}, zero{i})           s{i} = Gather (dims{i}, one{i})
bu{i} = Unsqueeze (b{i}, axes)             su{i} = Unsqueeze (s{i}, axes)
target{i} = Concat <axis = 0> (bu{i}, su{i}, heads)
wt{i} = Transpose (w)                      p{i} = MatMul (v{i}, wt{i})
h{i} = Reshape (p{i}, target{i})           t{i} = Transpose <perm = [0, 2, 1, 3]> (h{i})
r{i} = Relu (t{i})                         u{i} = Transpose <perm = [0, 2, 1, 3]> (r{i})
m{i} = Softmax (u{i})                      j{i} = Reshape (m{i}, dims{i})
k{i} = Constant <value_float = {i}.5> ()   c{i} = Mul (j{i}, k{i})
d{i} = Identity (c{i})                     v{next} = Add (d{i}, v{i})
"""
_NODES_PER_BLOCK = 20
# As an export spells it: each expert gathers its tokens, and adds its results into place.
_EXPERT = """
id{i} = Constant <value_int = {i}> ()      chosen{i} = Equal (choice, id{i})
found{i} = NonZero (chosen{i})             places{i} = Transpose (found{i})
own{i} = GatherND (x, places{i})           up{i} = MatMul (own{i}, u{i})
on{i} = Relu (up{i})                       down{i} = MatMul (on{i}, d{i})
v{next} = ScatterND <reduction = "add"> (v{i}, places{i}, down{i})
"""


def _repeated(block: str, repeats: int) -> onnx.ModelProto:
    body = "".join(block.format(i=i, next=i + 1) for i in range(repeats))
    header = _HEADER.format(last=repeats, weights=", ".join(map(str, range(64))))
    return onnx.parser.parse_model(f"{header}{{{body}}}")


def chain(nodes: int) -> onnx.ModelProto:
    """Tanh after Tanh, in which no pass finds work."""
    return _repeated("v{next} = Tanh (v{i})\n", nodes)


def blocks(nodes: int) -> onnx.ModelProto:
    """Blocks in which most passes find work."""
    return _repeated(_BLOCK, nodes // _NODES_PER_BLOCK)


def experts(count: int) -> onnx.ModelProto:
    """One layer that routes each token to one of its experts."""
    body = "".join(_EXPERT.format(i=i, next=i + 1) for i in range(count))
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["" : 17]>
        g (float[B,S,16] x) => (float[B,S,16] v{count}) {{
            scores = MatMul (x, router)  choice = ArgMax <axis = -1, keepdims = 0> (scores)
            v0 = Identity (x)  {body} }}""")
    shapes = {"router": (16, count)} | {f"{it}{i}": (16, 16) for i in range(count) for it in "ud"}
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        values = random.standard_normal(shape, np.float32) / 4
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return model


@dataclass(frozen=True)
class Transformer:
    """A committed export of two layers, with the names of the hidden state after each."""

    file: str
    after_first: str
    after_second: str

    def __call__(self, layers: int) -> onnx.ModelProto:
        """The export with its second layer repeated. Each copy has its own weights and cache."""
        model = onnx.load(_EXPORTS / self.file)
        graph = model.graph
        nodes = list(graph.node)
        first = _needed_by(self.after_first, nodes)
        second = _needed_by(self.after_second, nodes) - first
        layer = [nodes[i] for i in sorted(second)]
        own = _names(layer) - _names(nodes[i] for i in first)
        weights = [it for it in graph.initializer if it.name in own]
        declarations = [
            (field, [it for it in field if it.name in own - {self.after_second}])
            for field in (graph.input, graph.output, graph.value_info)
        ]

        # The copies go between the two layers.
        random = np.random.default_rng(0)
        copies = []
        state = self.after_first
        for number in range(2, layers):
            names = {name: f"{name}.{number}" for name in own} | {self.after_first: state}
            copies += [_renamed(node, names, number) for node in layer]
            for weight in weights:
                values = onnx.numpy_helper.to_array(weight)
                if values.dtype == np.float32 and values.size > 1:
                    values = values + random.normal(0, 0.01, values.shape).astype(np.float32)
                graph.initializer.append(onnx.numpy_helper.from_array(values, names[weight.name]))
            for field, declared in declarations:
                field.extend(onnx.ValueInfoProto(name=names[i.name], type=i.type) for i in declared)
            state = names[self.after_second]
        rest = [node for i, node in enumerate(nodes) if i not in first]
        rest = [_renamed(node, {self.after_first: state}, 1) for node in rest]
        del graph.node[:]
        graph.node.extend([*(nodes[i] for i in sorted(first)), *copies, *rest])
        return model


def _needed_by(value: str, nodes: list[onnx.NodeProto]) -> set[int]:
    """The places in `nodes` of those that compute `value`."""
    wanted, places = {value}, set()
    for place, node in reversed(list(enumerate(nodes))):
        if wanted.intersection(node.output):
            wanted.update(node.input)
            places.add(place)
    return places


def _names(nodes: Iterable[onnx.NodeProto]) -> set[str]:
    return {name for node in nodes for name in (*node.input, *node.output) if name}


def _renamed(node: onnx.NodeProto, names: dict[str, str], number: int) -> onnx.NodeProto:
    return onnx.NodeProto(
        name=f"{node.name}.{number}",
        op_type=node.op_type,
        attribute=node.attribute,
        input=[names.get(name, name) for name in node.input],
        output=[names.get(name, name) for name in node.output],
    )


BERT = Transformer(
    "tiny_bert.onnx", "/model/encoder/layer.0/output/LayerNorm/Add_1_output_0", "last_hidden_state"
)
GPT2 = Transformer(
    "tiny_gpt2.onnx",
    "/model/transformer/h.0/Add_1_output_0",
    "/model/transformer/h.1/Add_1_output_0",
)
LLAMA = Transformer("tiny_llama.onnx", "add_432", "add_734")
