"""Seeded random graphs: cast propagation against a search of every assignment, and --fp16 on
values that are out of its range."""

import itertools
import random

import numpy as np
import onnx
import pytest

from tests.passes.precision import support
from tests.support import judge

_ALLOWED = {"Relu": 1, "Tanh": 1, "Transpose": 1, "Add": 2}
_OTHERS = {"Neg": 1, "Mul": 2}


class _Graph:
    """Nodes as (operator, operands, whether in half precision); values 0 and 1 are the inputs."""

    def __init__(self, seed):
        rng = random.Random(seed)
        self.nodes = []
        while len(self.nodes) < 11:
            name, count = rng.choice([*_ALLOWED.items(), *_ALLOWED.items(), *_OTHERS.items()])
            end = len(self.nodes) + 2
            operands = [rng.randrange(max(0, end - 4), end) for _ in range(count)]
            if all(node[:2] != (name, operands) for node in self.nodes):
                self.nodes.append((name, operands, name in _OTHERS and rng.random() < 0.7))
        read = {operand for _, operands, _ in self.nodes for operand in operands}
        self.outputs = {v: rng.random() < 0.6 for v in range(2, 13) if v not in read}

    def casts(self, is_half):
        """The values that are wanted in the type that they lack."""
        wants = [(v, is_half[i + 2]) for i, node in enumerate(self.nodes) for v in node[1]]
        return {v for v, half in [*wants, *self.outputs.items()] if half != is_half[v]}

    def types(self):
        return [True, False, *(half for _, _, half in self.nodes)]

    def fewest_casts(self):
        choices = [(True, False) if it[0] in _ALLOWED else (it[2],) for it in self.nodes]
        return min(len(self.casts([True, False, *it])) for it in itertools.product(*choices))

    def model(self):
        types = self.types()
        casts = self.casts(types)

        def name(value, half):
            return f"v{value}" if half == types[value] else f"c{value}"

        lines = []
        for value, half in enumerate(types):
            if value >= 2:
                operator, operands, _ = self.nodes[value - 2]
                lines.append(
                    f"v{value} = {operator} ({', '.join(name(v, half) for v in operands)})"
                )
            if value in casts:
                lines.append(f"c{value} = Cast <to = {1 if half else 10}> (v{value})")
        outputs = (f"float{'16' * half}[3,3] {name(v, half)}" for v, half in self.outputs.items())
        return onnx.parser.parse_model(
            '<ir_version: 8, opset_import: ["" : 17]> g (float16[3,3] v0, float[3,3] v1) => '
            f"({', '.join(outputs)}) {{ {' '.join(lines)} }}"
        )


def _assert_agree(result, model):
    assert judge.interface(result) == judge.interface(model)
    x = np.random.default_rng(0).uniform(0.5, 1, (2, 3, 3))
    feeds = support.typed_for(model, {"v0": x[0], "v1": x[1]})
    for got, wanted in zip(
        *(support.run_in_true_half(it, feeds) for it in (result, model)), strict=True
    ):
        np.testing.assert_allclose(got, wanted, rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize("seed", range(25))
def test_flood_fill_reaches_the_fewest_casts(seed, tmp_path):
    graph = _Graph(seed)
    model = graph.model()
    result = support.convert(model, tmp_path, "--cast-strategy", "flood-fill", "--cast-level", 2)
    assert judge.operators(result)["Cast"] == graph.fewest_casts() <= judge.operators(model)["Cast"]
    _assert_agree(result, model)


@pytest.mark.parametrize("seed", range(8))
def test_insert_and_reduce_converts_all_that_is_allowed(seed, tmp_path):
    model = _Graph(seed).model()
    flags = ("--cast-strategy", "insert-and-reduce", "--cast-level", 2)
    result = support.convert(model, tmp_path, *flags)
    assert set(support.operators_in(result, support.FLOAT)) <= set(_OTHERS)
    _assert_agree(result, model)


def _relay(order):
    """A loop whose variable order[0] overflows float16, and hands that on to the next each trip."""
    count = len(order)
    steps = [f"o{order[0]} = Mul (x, big)"]
    steps += [f"o{to} = MatMul (s{source}, w)" for source, to in itertools.pairwise(order)]

    def variables(prefix):
        return ", ".join(f"float[2,2] {prefix}{i}" for i in range(count))

    return onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["" : 17]>
    g (float[2,2] x) => (float[2,2] f{order[-1]}, float[2,2] other)
    <int64 trips = {{{count}}}, bool go = {{1}}, float big = {{1e7}},
     float[2,2] w = {{0, 1, 1, 0}}> {{
      other = MatMul (x, w)
      {", ".join(f"f{i}" for i in range(count))} = Loop (trips, go{", x" * count})
        <body = b (int64 i, bool c, {variables("s")}) => (bool still, {variables("o")}) {{
          still = Identity (c)  {" ".join(steps)}
        }}>
    }}""")


def _assert_holds_in_true_half(result, model, feeds):
    expected = judge.session(model.SerializeToString()).run(None, feeds)
    judge.assert_close(support.run_in_true_half(result, feeds), expected, 1e-2)


@pytest.mark.parametrize("seed", range(8))
def test_an_overflow_is_followed_round_a_loop(seed, tmp_path):
    rng = random.Random(seed)
    count = rng.randrange(4, 16)
    model = _relay(rng.sample(range(count), count))
    result = support.convert(model, tmp_path, "--fp16")
    assert support.operators_in(result, support.FLOAT16) == {"MatMul": 1}
    _assert_holds_in_true_half(result, model, {"x": np.float32([[1, 2], [3, 4]])})


def test_an_overflow_is_followed_through_thousands_of_variables(tmp_path):
    result = support.convert(_relay(range(5000)), tmp_path, "--fp16")
    assert support.operators_in(result, support.FLOAT16) == {"MatMul": 1}


@pytest.mark.parametrize("seed", range(16))
def test_a_quotient_of_quiet_values_keeps_its_worth(seed, tmp_path):
    """Each operand is a product of the input, with random cheap steps before and after it."""
    rng = random.Random(seed)
    cheap = ["Tanh ({})", "Neg ({})", "Abs ({})", "Transpose ({})", "Mul ({}, half)", "Erf ({})"]
    lines = []

    def operand(name):
        value = "x"
        steps = [*rng.choices(cheap, k=2), f"MatMul ({{}}, {name})", *rng.choices(cheap, k=2)]
        for index, step in enumerate(steps):
            lines.append(f"{name}{index} = {step.format(value)}")
            value = f"{name}{index}"
        return value

    above, below = operand("u"), operand("v")
    quotient = rng.choice(["q = Div ({0}, {1})", "r = Reciprocal ({1})  q = Mul ({0}, r)"])
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["" : 17]>
    g (float[2,2] x) => (float[2,2] y)
    <float half = {{0.5}}, float[2,2] u = {{1, 2, 3, 4}}, float[2,2] v = {{2, 1, 1, 3}}> {{
      {" ".join(lines)}  {quotient.format(above, below)}  y = MatMul (q, u)
    }}""")
    result = support.convert(model, tmp_path, "--fp16")
    assert support.operators_in(result, support.FLOAT16) == {"MatMul": 1}
    _assert_holds_in_true_half(result, model, {"x": np.float32([[1, 2], [3, 4]]) * 1e-9})


def test_a_long_chain(tmp_path):
    """Deep enough to overflow the stack of anything that recursed along it."""
    count = 30_000
    body = " ".join(f"v{i + 1} = Tanh (v{i})" for i in range(count))
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> '
        f"g (float[2] v0) => (float[2] v{count}) {{ {body} }}"
    )
    assert judge.operators(support.convert(model, tmp_path, "--fp16"))["Cast"] == 2
