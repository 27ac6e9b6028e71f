"""Asks onnxmill for its verdict on faulty and on sound versions of one model."""

import itertools
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from tests.bench import faults, harness
from tests.bench.harness import Arrays
from tests.support import exports

# A fault counts if it moves an output by more than float32 results may differ.
LEAST_EFFECT = 1e-4
# Gives up on a kind of fault after this many mutants for each one wanted.
_ATTEMPTS = 4
_VERDICTS = {0: "match", 1: "mismatch", 3: "inconclusive"}

EXPORTS = [*exports.TRANSFORMERS, "resnet"]
_QUANTIZE_ALL = ["--min-elements", "0"]
PRECISIONS = {
    "fp32": [],
    "fp32, ort-cpu": ["--target", "ort-cpu"],
    "fp16": ["--fp16"],
    "bf16": ["--bf16"],
    "int8": ["--int8"],
    "int8-static": ["--int8-static"],
    "int4": ["--int4"],
    "int4, ort-cpu": ["--int4", "--target", "ort-cpu"],
}


@dataclass(frozen=True)
class Subject:
    """A model, and inputs that onnxmill did not make up."""

    model: Path
    samples: Sequence[Arrays]
    # For `optimize`, whenever it quantizes.
    quantize_flags: Sequence[str] = ()


@dataclass(frozen=True)
class Trial:
    """A fault that changes the results: `effect` is the worst relative L2 error that it causes."""

    kind: str
    place: str
    effect: float
    verdict: str


def committed_export(name: str) -> Subject:
    """These have random weights and no real inputs, so any valid ones stand in."""
    loaded = harness.session(exports.path(name), threads=1, plain=True)
    cases = [(1, 24, "none", 0), (3, 9, "right", 0), (2, 6, "left", 11)]
    samples = [exports.feeds(loaded, *case) for case in cases]
    return Subject(exports.path(name), samples, _QUANTIZE_ALL)


def _without_padding(name: str, output: Any, feeds: Arrays) -> Any:
    """Nobody reads what a model computes for padding, so a change there is no effect."""
    if "attention_mask" not in feeds:
        return output
    is_token = feeds["attention_mask"].astype(bool)
    if name.startswith("present"):
        return np.moveaxis(output, 2, 1)[is_token]
    return output[is_token[:, -output.shape[1] :]] if output.ndim == 3 else output


def _results(model: Path, samples: Sequence[Arrays]) -> list[Any]:
    loaded = harness.session(model, threads=1, plain=True)
    return [
        _without_padding(name, output, feeds)
        for feeds in samples
        for name, output in harness.evaluate(loaded, feeds).items()
    ]


def _effect(mutant: Path, samples: Sequence[Arrays], expected: list[Any]) -> float:
    """Zero for a mutant that fails or changes a shape, which needs no verification to be seen."""
    try:
        actual = _results(mutant, samples)
    except Exception:  # ONNX Runtime's exceptions share no narrower base.
        return 0
    if [it.shape for it in actual] != [it.shape for it in expected]:
        return 0
    return max(map(harness.relative_l2, actual, expected))


def _verdict(binary: Path, *arguments: str | Path) -> tuple[str, str]:
    """By the exit status, with what the command complained of."""
    done = subprocess.run([binary, *arguments], capture_output=True, text=True, check=False)
    if done.returncode not in _VERDICTS:
        raise RuntimeError(f"{done.args} failed: {done.stderr}")
    return _VERDICTS[done.returncode], done.stderr.strip() if done.returncode else ""


def try_faults(binary: Path, subject: Subject, per_kind: int, seed: int) -> Iterator[Trial]:
    """Verifies up to `per_kind` mutants of each kind against the original, without `--data`."""
    with harness.scratch() as folder:
        original, mutant = folder / "original.onnx", folder / "mutant.onnx"
        onnx.save(onnx.load(subject.model), original, save_as_external_data=True)
        expected = _results(original, subject.samples)

        def trials(kind: str) -> Iterator[Trial]:
            candidates = faults.mutants(original, kind, seed)
            for place, model in itertools.islice(candidates, _ATTEMPTS * per_kind):
                mutant.write_bytes(model.SerializeToString())
                effect = _effect(mutant, subject.samples, expected)
                if effect > LEAST_EFFECT:
                    verdict, _ = _verdict(binary, "verify", original, mutant)
                    yield Trial(kind, place, effect, verdict)

        for kind in faults.KINDS:
            yield from itertools.islice(trials(kind), per_kind)


def try_sound(binary: Path, subject: Subject, precision: str) -> tuple[str, str]:
    """The verdict of `optimize --verify` on its own result, without `--data`, and the reason."""
    flags: list[str | Path] = [*PRECISIONS[precision]]
    with harness.scratch() as folder:
        if precision.startswith("int"):
            flags += subject.quantize_flags
        if precision == "int8-static":
            for index, feeds in enumerate(subject.samples):
                np.savez(folder / f"{index}.npz", allow_pickle=False, **feeds)
            flags += ["--calibration", folder]
        output = folder / "out" / "model.onnx"
        return _verdict(binary, "optimize", subject.model, "-o", output, "--verify", *flags)
