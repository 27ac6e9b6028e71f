"""Measures the memory that running a model takes, and how its time grows with the model.

    tools/models/python -m tests.bench.running --binary bazel-bin/cli/onnxmill

Memory is the peak resident size of all processes together. Prints Markdown. The exit status is 1 if
a goal is missed.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx

from tests.bench import deep_graphs, harness
from tests.bench.harness import MIB, Arrays, Goal, mib
from tools import models
from tools.models import synthetic

_LIMIT = ["--run-memory", "1GiB"]
_MOST_BYTES = 1.2 * 1024 * MIB


def _run(*command: str | Path) -> harness.Run:
    run = harness.run(command)
    if run.failure:
        raise RuntimeError(run.failure)
    return run


def _within_limit(title: str, run: harness.Run) -> Goal:
    measured = f"{mib(run.peak_bytes)}, in {run.seconds:.0f} s"
    return f"{title}: at most 1.2 GiB", measured, run.peak_bytes <= _MOST_BYTES


def _write_samples(folder: Path, make: Callable[[int], Arrays]) -> Path:
    folder.mkdir()
    for seed in range(2):
        np.savez(folder / f"{seed}.npz", allow_pickle=False, **make(seed))
    return folder


def _verify_albert(binary: Path, folder: Path) -> Iterator[Goal]:
    job: list[str | Path] = [models.path("albert-xxlarge-unshared"), "-o", folder / "model.onnx"]
    run = _run(binary, "optimize", *job, "--fp16", "--verify", "--skip", "merge-constants", *_LIMIT)
    yield _within_limit("`--fp16 --verify` of a 3 GB ALBERT", run)


def _calibrate_llama(binary: Path, folder: Path) -> Iterator[Goal]:
    model = folder / "input/model.onnx"
    interface = synthetic.generate("llama", 12_000_000_000, model)
    samples = _write_samples(folder / "samples", lambda it: interface.feeds(1, 64, "none", 0, it))
    job: list[str | Path] = [model, "-o", folder / "model.onnx"]
    run = _run(binary, "optimize", *job, "--int4", "--calibration", samples, *_LIMIT)
    yield _within_limit("`--int4 --calibration` of a 12 GB Llama", run)


def _calibrate_layers(binary: Path, folder: Path) -> Iterator[Goal]:
    """The activations that calibration looks at take 1 GiB in the deeper model."""

    def tokens(seed: int) -> Arrays:
        ids = np.random.default_rng(seed).integers(0, 50, (512, 32))
        return {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}

    flags: list[str | Path] = ["--calibration", _write_samples(folder / "samples", tokens)]
    flags += ["--min-elements", "0", "--run-memory", "128MiB", "-o", folder / "out.onnx"]
    for layers in (8, 80):
        onnx.save(deep_graphs.BERT(layers), folder / f"{layers}.onnx")
    for method in ("--int4", "--int8-static"):
        few, many = (
            _run(binary, "optimize", folder / f"{it}.onnx", method, *flags).peak_bytes
            for it in (8, 80)
        )
        yield (
            f"`{method} --calibration` of 80 layers: 1.3 times the memory of 8",
            f"{many / few:.2f} ({mib(few)}, {mib(many)})",
            many <= 1.3 * few,
        )


def _verify_depth(binary: Path, folder: Path) -> Iterator[Goal]:
    builders: dict[str, tuple[Callable[[int], onnx.ModelProto], int]] = {
        "layers": (deep_graphs.LLAMA, 20),
        "experts": (deep_graphs.experts, 300),
    }
    for unit, (build, size) in builders.items():
        paths = [folder / "few.onnx", folder / "many.onnx"]
        onnx.save(build(size), paths[0])
        onnx.save(build(10 * size), paths[1])
        rounds = [[_run(binary, "verify", it, it).seconds for it in paths] for _ in range(3)]
        few, many = np.min(rounds, axis=0)
        yield (
            f"`verify` of {10 * size:,} {unit}: 12 times the time of {size}",
            f"{many / few:.1f} ({few:.2f} s, {many:.2f} s)",
            many <= 12 * few,
        )


_PARTS = {
    "albert": _verify_albert,
    "llama": _calibrate_llama,
    "layers": _calibrate_layers,
    "depth": _verify_depth,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=list(_PARTS))
    arguments = parser.parse_args()
    goals: list[Goal] = []
    for name in arguments.only:
        with harness.scratch() as folder:
            goals += _PARTS[name](arguments.binary, folder)
    print(harness.machine(), end="\n\n")
    return harness.print_goals(goals)


if __name__ == "__main__":
    sys.exit(main())
