"""Tests of passes, written as ONNX text. A file holds any number of cases:

    # case: two transposes become one
    # args: --passes merge-transposes
    # expect: Transpose=1
    <ir_version: 8, opset_import: ["" : 17]>
    g (float[N,3,4] x) => (float[4,N,3] y) <float[3] w = random> { ... }

Directives before the first case apply to all cases. Other comments are free.

    opset      supplies the header line, where a case has none
    command    `optimize` by default
    args       its flags
    expect     `Op=count` for some operators; `only Op Op...` for all nodes in any order;
               `unchanged` for the same operators as before; or `error TEXT`
    dims       sizes to try, as `N=0,1,3 M=2,2,5`, which gives three runs; by default 1, 2 and 5
    feed       an input's value as a Python expression, as `ids = rng.integers(0, 9, (N, 4))`;
               by default floats are normal, integers 0 to 2, and bools random or alternating
    tolerance  of the relative L2 error; 1e-5 by default
    interface  `changes` if it is meant to
    loads-up-to  the last ONNX Runtime that we know to load the original; later ones run nothing

`= random` and `= positive` fill a tensor with seeded values. Unless it is an error, the result must
pass onnx's checker, keep its interface, and agree with the original in ONNX Runtime, with its
optimizations off and at default settings.
"""

import math
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from tests.support import command, judge, operator_table

_DIRECTIVE = re.compile(
    r"^# (opset|command|args|expect|dims|feed|tolerance|interface|loads-up-to): (.*)$", re.M
)
_FILLED = re.compile(r"(\w+(?:\[([\d, ]*)\])? [\w.]+) = (random|positive)\b")


@dataclass
class Case:
    name: str
    text: str
    directives: list[tuple[str, str]]

    def __str__(self) -> str:
        return self.name

    def get(self, key: str, default: str = "") -> str:
        return dict(self.directives).get(key, default)

    def model(self) -> onnx.ModelProto:
        rng = np.random.default_rng(0)

        def fill(match: re.Match[str]) -> str:
            count = math.prod(int(size) for size in re.findall(r"\d+", match[2] or ""))
            values = rng.uniform(0.5 if match[3] == "positive" else -1, 1.5, count)
            return f"{match[1]} = {{{', '.join(f'{value:.4f}' for value in values)}}}"

        text = _FILLED.sub(fill, self.text)
        if not re.search(r"^<\s*ir_version", text, re.M):
            opset = onnx.helper.make_opsetid("", int(self.get("opset", "17")))
            version = max(4, onnx.helper.find_min_ir_version_for([opset]))
            text = f'<ir_version: {version}, opset_import: ["" : {opset.version}]>\n{text}'
        return onnx.parser.parse_model(text)

    def feeds(self, model: onnx.ModelProto) -> Iterator[dict[str, Any]]:
        listed = {
            name: [int(size) for size in sizes.split(",")]
            for name, sizes in re.findall(r"(\w+)=([\d,]+)", self.get("dims"))
        }
        formulas = dict(text.split(" = ", 1) for key, text in self.directives if key == "feed")
        constants = {it.name for it in model.graph.initializer} - set(formulas)
        inputs = [it for it in model.graph.input if it.name not in constants]
        symbols = sorted(
            {d.dim_param for it in inputs for d in it.type.tensor_type.shape.dim} - {""}
        )
        for run in range(max(map(len, listed.values()), default=3)):
            rng = np.random.default_rng(run)
            sizes = {name: (1, 2, 5)[run % 3] + (run > 0) * i for i, name in enumerate(symbols)}
            sizes |= {name: values[run % len(values)] for name, values in listed.items()}
            scope = {"np": np, "rng": rng, "run": run, **sizes}
            feeds = {}
            for value in inputs:
                tensor = value.type.tensor_type
                dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
                shape = [
                    d.dim_value if d.HasField("dim_value") else sizes.get(d.dim_param, 2)
                    for d in tensor.shape.dim
                ]
                if value.name in formulas:
                    data = eval(formulas[value.name], scope)
                elif dtype.kind == "b":
                    data = rng.integers(0, 2, shape) if shape else run % 2
                else:
                    data = (
                        rng.integers(0, 3, shape) if dtype.kind in "iu" else rng.normal(size=shape)
                    )
                feeds[value.name] = np.asarray(data).astype(dtype)
            yield feeds


def load(family: str) -> list[Case]:
    """The cases under testdata/passes/<family>."""
    cases = []
    for path in sorted((command.TESTDATA / "passes" / family).glob("*.onnxtxt")):
        preamble, *bodies = re.split(r"^# case: ", path.read_text(), flags=re.M)
        for body in bodies:
            title, text = body.split("\n", 1)
            cases.append(Case(f"{path.stem}: {title}", text, _DIRECTIVE.findall(preamble + text)))
    assert cases, f"no cases of {family}"
    return cases


def check_operators(expect: str, before: Counter[str], after: Counter[str]) -> None:
    if expect == "unchanged":
        assert after == before, after
    elif expect.startswith("only"):
        assert after == Counter(expect.split()[1:]), after
    else:
        wanted = {name: int(count) for name, count in (it.split("=") for it in expect.split())}
        assert wanted, "the case expects nothing"
        assert {name: after[name] for name in wanted} == wanted, after


def check(case: Case, folder: Path) -> onnx.ModelProto | None:
    """Runs the case, and returns the result for any further assertions."""
    original = case.model()
    source, output = folder / "in.onnx", folder / "out.onnx"
    onnx.save(original, source)
    arguments = [
        case.get("command", "optimize"),
        source,
        "-o",
        output,
        *shlex.split(case.get("args")),
    ]
    expect = case.get("expect")
    if expect.startswith("error "):
        refusal = command.run(*arguments, status=None)
        assert refusal.returncode in (2, 3), refusal.stderr
        assert expect.removeprefix("error ") in refusal.stderr, refusal.stderr
        assert not output.exists()
        return None

    command.run(*arguments)
    result = onnx.load(output)
    onnx.checker.check_model(result, full_check=True)
    check_operators(expect, judge.operators(original), judge.operators(result))
    operator_table.assert_new_operators_are_described(original, result)
    if case.get("interface") != "changes":
        assert judge.interface(result) == judge.interface(original)
    tolerance = float(case.get("tolerance", "1e-5"))
    if not case.get("loads-up-to") or not judge.is_newer_than(case.get("loads-up-to")):
        judge.assert_same_results(source, output, case.feeds(original), tolerance)
    return result
