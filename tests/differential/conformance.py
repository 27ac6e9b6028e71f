"""The conformance models of the onnx package, through `optimize` and `convert --opset`.

    python -m tests.differential.conformance [--opsets LIST] [--refusals] [REGEX]

A model takes part if ONNX Runtime gives its expected outputs. It must still give them afterwards.
A model of an opset that ONNX Runtime does not load yet must give them once it is converted down.
"""

import argparse
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test import loader

from tests.differential.mill import Mill, RefusalError, assert_sound
from tests.support import judge

DATA = Path(onnx.__file__).parent / "backend/test/data"
OLDEST_OPSET = 7
NEWEST_RUNNABLE_OPSET = 28 if judge.is_newer_than("1.26") else 26
# Either side of the versions that changed most. `--opsets all` tries every one.
OPSETS = [7, 10, 12, 17, NEWEST_RUNNABLE_OPSET]


@dataclass
class Sample:
    model: onnx.ModelProto
    feeds: dict[str, Any]
    expected: list[Any]

    @property
    def opset(self) -> int:
        return next((it.version for it in self.model.opset_import if not it.domain), 0)

    def check(self, model: onnx.ModelProto) -> None:
        actual = judge.session(model.SerializeToString()).run(None, self.feeds)
        _assert_same(actual, self.expected)

    def with_constant_inputs(self) -> "Sample":
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        feeds = dict(self.feeds)
        for value in list(model.graph.input):
            if value.type.HasField("tensor_type") and value.name in feeds:
                model.graph.initializer.append(
                    numpy_helper.from_array(feeds.pop(value.name), value.name)
                )
                if model.ir_version >= 4:
                    model.graph.input.remove(value)
        return replace(self, model=model, feeds=feeds)

    def with_shapes(self) -> "Sample":
        """Also gives the shape of each output, which `optimize` folds to what it infers."""
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        expected = list(self.expected)
        for value, result in zip(self.model.graph.output, self.expected, strict=True):
            if value.type.HasField("tensor_type"):
                name = f"shape of {value.name}"
                model.graph.node.append(onnx.helper.make_node("Shape", [value.name], [name]))
                kind = onnx.TensorProto.INT64
                model.graph.output.append(onnx.helper.make_tensor_value_info(name, kind, [None]))
                expected.append(np.array(result.shape, np.int64))
        return replace(self, model=model, expected=expected)


def _assert_same(actual: Any, expected: Any) -> None:
    """With the tolerance of onnx's own test runner, but for the last bits of a value near zero."""
    if isinstance(expected, list):
        for got, wanted in zip(actual, expected, strict=True):
            _assert_same(got, wanted)
    elif expected is None:
        assert actual is None
    elif expected.dtype.kind == "f":
        coarse = expected.dtype == np.float16
        rtol, atol = (4e-3, 1e-3) if coarse else (1e-3, 1e-6)
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def _read_value(path: Path, kind: onnx.TypeProto) -> Any:
    data = path.read_bytes()
    if kind.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(data))
    if kind.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(data))
    return numpy_helper.to_array(onnx.TensorProto.FromString(data))


def _passes(sample: Sample) -> bool:
    try:
        sample.check(sample.model)
    except Exception:
        return False
    return True


def _fed_inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    constants = {it.name for it in model.graph.initializer}
    return [it for it in model.graph.input if it.name not in constants]


def _load(folder: Path) -> Sample:
    model = onnx.load(folder / "model.onnx")
    data = folder / "test_data_set_0"
    inputs = _fed_inputs(model)
    return Sample(
        model,
        {it.name: _read_value(data / f"input_{i}.pb", it.type) for i, it in enumerate(inputs)},
        [_read_value(data / f"output_{i}.pb", it.type) for i, it in enumerate(model.graph.output)],
    )


def _as_value(value: Any) -> Any:
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, list):
        return [_as_value(it) for it in value]
    return None if value is None else np.asarray(value)


def samples() -> Iterator[tuple[str, Sample]]:
    """By name. Up to onnx 1.22 the node tests are files; later releases make them on demand."""
    for path in sorted(DATA.glob("*/*/model.onnx")):
        yield path.parent.name, _load(path.parent)
    if (DATA / "node").exists():
        return
    with warnings.catch_warnings(action="ignore"):
        cases = loader.load_model_tests(kind="node")
    for case in sorted(cases, key=lambda it: it.name):
        assert case.model
        assert case.data_sets
        inputs, outputs = (_as_value(list(it)) for it in case.data_sets[0])
        names = [it.name for it in _fed_inputs(case.model)]
        yield case.name, Sample(case.model, dict(zip(names, inputs, strict=True)), outputs)


def _judge(sample: Sample, result: onnx.ModelProto) -> None:
    assert_sound(sample.model, result)
    sample.check(result)


def _convert(mill: Mill, sample: Sample, opset: int) -> str:
    try:
        result = mill.run("convert", sample.model, opset=opset).model
    except RefusalError as refusal:
        return f"refused: {refusal}"
    assert replace(sample, model=result).opset == opset
    try:
        _judge(sample, result)
    except Exception as error:
        # ONNX Runtime lacks some types in the older versions of its kernels.
        if "NOT_IMPLEMENTED" not in str(error):
            raise
        return f"converted, but no kernel: {error}"
    return "converted"


def _optimize(mill: Mill, sample: Sample) -> str:
    _judge(sample, mill.run("optimize", sample.model).model)
    return "optimized"


def _conversions(mill: Mill, sample: Sample, opsets: list[int]) -> Iterator[tuple[str, str]]:
    """Each way down ends at the first refusal. From the lowest opset reached, it goes up again."""
    lowest = None
    for opset in [it for it in opsets if it > sample.opset]:
        yield f"--opset {opset}", _attempt(_convert, mill, sample, opset)
    for opset in [it for it in reversed(opsets) if it < sample.opset]:
        outcome = _attempt(_convert, mill, sample, opset)
        yield f"--opset {opset}", outcome
        if outcome.startswith("refused"):
            break
        lowest = opset if outcome == "converted" else lowest
    if lowest:
        old = replace(sample, model=mill.run("convert", sample.model, opset=lowest).model)
        yield f"--opset {lowest} and back", _attempt(_convert, mill, old, sample.opset)


def _attempt(action: Any, *arguments: Any) -> str:
    try:
        return str(action(*arguments))
    except Exception as error:
        return f"WRONG: {type(error).__name__}: {' '.join(str(error).split())[:400]}"


def outcomes(mill: Mill, sample: Sample, opsets: list[int]) -> Iterator[tuple[str, str]]:
    """What was tried, and how it ended. A failure begins with WRONG."""
    # ONNX Runtime's Python module takes no bfloat16, whose kind in NumPy is V.
    arrays = [it for it in sample.feeds.values() if isinstance(it, np.ndarray)]
    can_feed = all(it.dtype.kind != "V" for it in arrays)
    if sample.opset > NEWEST_RUNNABLE_OPSET and opsets and can_feed:
        yield "too new to run", _attempt(_convert, mill, sample, NEWEST_RUNNABLE_OPSET)
    if not _passes(sample):
        return
    if sample.opset and _passes(measured := sample.with_shapes()):
        yield "with shapes", _attempt(_optimize, mill, measured)
    variants = {"as it is": sample}
    if _passes(constant := sample.with_constant_inputs()):
        variants["with constant inputs"] = constant
    for label, variant in variants.items():
        yield label, _attempt(_optimize, mill, variant)
        if variant.opset >= OLDEST_OPSET:
            for flags, outcome in _conversions(mill, variant, opsets):
                yield f"{label}, {flags}", outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--opsets", default=str(OPSETS), help="a list, `all` or `none`")
    parser.add_argument("--refusals", action="store_true", help="print them too")
    arguments = parser.parse_args()
    opsets = [int(it) for it in re.findall(r"\d+", arguments.opsets)]
    if arguments.opsets == "all":
        opsets = list(range(OLDEST_OPSET, NEWEST_RUNNABLE_OPSET + 1))
    counts: Counter[str] = Counter()
    with Mill() as mill:
        for name, sample in samples():
            if not re.search(arguments.pattern, name):
                continue
            for label, outcome in outcomes(mill, sample, sorted(opsets)):
                counts[outcome.split(":")[0]] += 1
                if outcome.startswith("WRONG") or (arguments.refusals and ":" in outcome):
                    print(f"{name}, {label}: {outcome}", flush=True)
    print(dict(counts))
    return 1 if counts["WRONG"] else 0


if __name__ == "__main__":
    sys.exit(main())
