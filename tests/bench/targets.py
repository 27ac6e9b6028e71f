"""Measures the qnn target beside ONNX Runtime's quantizer for QNN, and what --variants saves.

    tools/models/python --newest -m tests.bench.targets --binary bazel-bin/cli/onnxmill

Prints Markdown. The exit status is 1 if a goal is missed.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tests.bench import harness, quantization_data
from tests.bench.harness import Arrays, Goal
from tests.runtimes import runtimes
from tests.support import exports
from tools import models

_PEER = Path(__file__).with_name("quantization_peer.py")
_TOKENS = 64
# Each variant's flags, and the end of its name.
_VARIANTS = {
    "fp32": ("", ""),
    "fp16": ("--fp16", "_fp16"),
    "q8": ("--int8", "_quantized"),
    "q4": ("--int4", "_q4"),
    "q4f16": ("--int4 --fp16", "_q4f16"),
}


def _padded(feeds: Arrays) -> Arrays:
    return {
        name: np.pad(it, [(0, 0), (0, _TOKENS - it.shape[1])]) if it.ndim == 2 else it
        for name, it in feeds.items()
    }


def _samples(name: str, part: quantization_data.Part, count: int) -> list[Arrays]:
    return [_padded(it) for it in quantization_data.samples(name, part, count, _TOKENS)]


def _error(name: str, model: Path, runtime: str, samples: list[Arrays]) -> float:
    """The mean relative L2 error of the first output."""
    if runtime == "cpu":
        session = harness.session(model)
        results = [session.run(None, it) for it in samples]
    else:
        outcome = runtimes.run(runtime, model, samples)
        results = outcome.outputs
        print(model.name, "leaves to the CPU:", dict(outcome.on_cpu), file=sys.stderr)
    original = harness.session(models.path(name))
    pairs = zip(results, samples, strict=True)
    return float(np.mean([harness.relative_l2(y[0], original.run(None, x)[0]) for y, x in pairs]))


def _on_qnn(name: str, binary: Path, folder: Path) -> Goal:
    calibration = _samples(name, "calibration", 16)
    samples = quantization_data.write(folder / "calibration", calibration)
    fix = [str(binary), "optimize", str(models.path(name)), *exports.fixed_shapes(calibration[0])]
    quantize = ["--int8-static", "--activation-bits", "16", "--calibration", str(samples)]
    for job in (
        [*fix, "--target", "qnn", *quantize, "-o", folder / "ours.onnx"],
        [*fix, "--target", "qnn", "-o", folder / "fixed.onnx"],
        [sys.executable, _PEER, folder / "fixed.onnx", folder, "qnn"],
    ):
        subprocess.run([str(it) for it in job], check=True, stdout=subprocess.DEVNULL)
    judging = _samples(name, "judging", 8)
    ours = _error(name, folder / "ours.onnx", "qnn", judging)
    peer = _error(name, folder / "qnn.onnx", "qnn-or-cpu", judging)
    return (
        f"{name} on QNN: at most the peer's error",
        f"{ours:.3g} against {peer:.3g}",
        ours <= peer,
    )


def _variants(binary: Path) -> Iterator[Goal]:
    def job(*flags: str) -> harness.Job:
        return lambda model, out: [binary, "optimize", model, "-o", out, "--target=ort-web", *flags]

    goals: list[Goal] = []

    def judge(label: str, output: Path) -> None:
        for variant, (_, end) in _VARIANTS.items() if label == "all" else ():
            runtime = "cpu" if variant == "q8" else "webgpu"
            path = output.with_stem(output.stem + end)
            error = _error("minilm", path, runtime, _samples("minilm", "judging", 4))
            measured = f"{error:.2g}, in {harness.mib(path.stat().st_size)}"
            bound = {"fp32": 1e-4, "fp16": 0.02}.get(variant, 0.5)
            goals.append((f"{variant} on {runtime}: within {bound}", measured, error <= bound))

    jobs = {name: job(*flags.split()) for name, (flags, _) in _VARIANTS.items()}
    jobs["all"] = job("--variants", ",".join(_VARIANTS))
    results = harness.race(models.path("minilm"), jobs, judge=judge)
    together = results.pop("all").seconds
    slowest = max(it.seconds for it in results.values())
    measured = f"{together:.2f} s against {slowest:.2f} s"
    yield "five variants: under 3 times the slowest alone", measured, together < 3 * slowest
    yield from goals


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--binary", type=Path, required=True, help="the onnxmill to measure")
    parser.add_argument("--only", choices=["minilm", "resnet-50", "variants"], action="append")
    options = parser.parse_args()
    goals: list[Goal] = []
    for name in options.only or ["minilm", "resnet-50", "variants"]:
        with harness.scratch() as folder:
            is_model = name != "variants"
            goals += (
                [_on_qnn(name, options.binary, folder)] if is_model else _variants(options.binary)
            )
    print(harness.machine(), end="\n\n")
    return harness.print_goals(goals)


if __name__ == "__main__":
    sys.exit(main())
