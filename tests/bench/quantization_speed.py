"""Times quantization against its goals, beside a copy and beside ONNX Runtime's quantizers.

    tools/models/python -m tests.bench.quantization_speed --binary bazel-bin/cli/onnxmill

Prints Markdown. The exit status is 1 if a goal is missed. Use a quiet machine.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from tests.bench import harness, peers
from tests.bench.harness import MIB, mib
from tools import models
from tools.models import synthetic

Goal = tuple[str, str, bool]

_COPY = "`cp` plus `sync`"


def _ours(binary: Path, *flags: str) -> harness.Job:
    return lambda model, output: [binary, "optimize", model, "-o", output, *flags]


def _race(model: Path, jobs: dict[str, harness.Job], repeats: int) -> dict[str, harness.Result]:
    results = harness.race(model, jobs, repeats)
    print(harness.results_table(results, next(iter(jobs))), end="\n\n", flush=True)
    if failures := [f"{name}: {it.failure}" for name, it in results.items() if it.failure]:
        raise RuntimeError("; ".join(failures))
    return results


def _at_most(what: str, size: int, limit_mib: int) -> Goal:
    return f"{what} at most {limit_mib} MiB", mib(size), size <= limit_mib * MIB


def _albert(options: argparse.Namespace) -> Iterator[Goal]:
    jobs: dict[str, harness.Job] = {_COPY: harness.copy_job}
    jobs |= {flag: _ours(options.binary, flag) for flag in ("--int8", "--int4")}
    results = _race(models.path(options.albert), jobs, options.repeats)
    for flag, size in (("--int8", 205), ("--int4", 135)):
        yield _at_most(f"ALBERT {flag}: output", results[flag].output_bytes, size)
        yield _at_most(f"ALBERT {flag}: memory", results[flag].peak_bytes, 200)
    ratio = results["--int8"].seconds / results[_COPY].seconds
    yield "ALBERT --int8: at most 2 times the copy", f"{ratio:.2f}", ratio <= 2


def _bert(options: argparse.Namespace) -> Iterator[Goal]:
    """Against each quantizer at its quickest, without pre-processing."""
    for flag, name, factor in (("--int8", "ort-int8-direct", 10), ("--int4", "ort-int4", 3)):
        peer = peers.PEERS[name]
        jobs = {flag: _ours(options.binary, flag, "--target", "ort-cpu"), peer.label: peer.command}
        results = _race(models.path(options.bert), jobs, options.repeats)
        ratio = results[peer.label].seconds / results[flag].seconds
        yield f"BERT {flag}: at least {factor} times faster", f"{ratio:.1f}", ratio >= factor


def _llama(options: argparse.Namespace) -> Iterator[Goal]:
    with harness.scratch() as folder:
        model = folder / "input" / "model.onnx"
        synthetic.generate("llama", int(options.llama_gb * 1e9), model)
        targets = ("onnx", "ort-cpu")
        jobs = {
            f"--int4 --target {it}": _ours(options.binary, "--int4", "--target", it)
            for it in targets
        }
        for name, result in _race(model, jobs, 1).items():
            yield _at_most(f"{options.llama_gb:g} GB Llama {name}: memory", result.peak_bytes, 256)


_PARTS = {"albert": _albert, "bert": _bert, "llama": _llama}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--binary", type=Path, required=True, help="the onnxmill to measure")
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=["albert", "bert"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--albert", default="albert-xxlarge")
    parser.add_argument("--bert", default="bert-base")
    parser.add_argument("--llama-gb", type=float, default=12)
    options = parser.parse_args()
    options.binary = options.binary.resolve()

    print(f"{harness.machine()}\n")
    goals = [goal for part in options.parts for goal in _PARTS[part](options)]
    rows = [(what, measured, "met" if met else "**missed**") for what, measured, met in goals]
    print(harness.table(["Goal", "Measured", ""], rows))
    return 0 if all(met for _, _, met in goals) else 1


if __name__ == "__main__":
    sys.exit(main())
