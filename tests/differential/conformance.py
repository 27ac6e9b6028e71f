"""The conformance models of the onnx package, through `optimize` and `convert --opset`.

    python -m tests.differential.conformance [--opsets LIST] [--refusals] [REGEX]

A model takes part if ONNX Runtime gives its expected outputs. It must still give them afterwards.
"""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from tests.differential.mill import Mill, RefusalError, assert_sound
from tests.support import judge

DATA = Path(onnx.__file__).parent / "backend/test/data"
OLDEST_OPSET = 7
NEWEST_RUNNABLE_OPSET = 26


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


def folders() -> list[Path]:
    return sorted(path.parent for path in DATA.glob("*/*/model.onnx"))


def _passes(sample: Sample) -> bool:
    try:
        sample.check(sample.model)
    except Exception:
        return False
    return True


def load(folder: Path) -> Sample | None:
    """None if ONNX Runtime does not give the expected outputs."""
    model = onnx.load(folder / "model.onnx")
    data = folder / "test_data_set_0"
    constants = {it.name for it in model.graph.initializer}
    inputs = [it for it in model.graph.input if it.name not in constants]
    sample = Sample(
        model,
        {it.name: _read_value(data / f"input_{i}.pb", it.type) for i, it in enumerate(inputs)},
        [_read_value(data / f"output_{i}.pb", it.type) for i, it in enumerate(model.graph.output)],
    )
    return sample if _passes(sample) else None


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
    parser.add_argument("--opsets", default="7,10,12,17,26", help="a list, `all` or `none`")
    parser.add_argument("--refusals", action="store_true", help="print them too")
    arguments = parser.parse_args()
    opsets = [int(it) for it in re.findall(r"\d+", arguments.opsets)]
    if arguments.opsets == "all":
        opsets = list(range(OLDEST_OPSET, NEWEST_RUNNABLE_OPSET + 1))
    counts: Counter[str] = Counter()
    with Mill() as mill:
        for folder in folders():
            sample = load(folder) if re.search(arguments.pattern, folder.name) else None
            counts["models"] += sample is not None
            for label, outcome in outcomes(mill, sample, sorted(opsets)) if sample else ():
                counts[outcome.split(":")[0]] += 1
                if outcome.startswith("WRONG") or (arguments.refusals and ":" in outcome):
                    print(f"{folder.name}, {label}: {outcome}", flush=True)
    print(dict(counts))
    return 1 if counts["WRONG"] else 0


if __name__ == "__main__":
    sys.exit(main())
