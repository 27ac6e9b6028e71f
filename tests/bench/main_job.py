"""Measures the main job against its goals, beside `cp` plus `sync` and, if asked, the peers.

    tools/models/python -m tests.bench.main_job --binary bazel-bin/cli/onnxmill [--peers]

Prints Markdown. The exit status is 1 if a goal is missed. Use a quiet machine.
"""

import argparse
import functools
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tests.bench import harness, peers
from tests.bench.harness import MIB, Result, Verdict, mib
from tools import models

_COPY = "`cp` plus `sync`"
_MEMORY_GOAL = 200 * MIB


@dataclass(frozen=True)
class Case:
    """A command line of ours, and the most that it may take."""

    arguments: tuple[str, ...]
    copies: float | None = None
    output_bytes: int | None = None
    error: float | None = None
    files: int | None = None

    @property
    def name(self) -> str:
        return f"`onnxmill {' '.join(self.arguments)}`"


_SHARED_CASES = (
    Case(("optimize", "--fp16"), copies=1.5, output_bytes=400 * MIB, error=2e-2),
    # Random weights make the model chaotic: a correct int8 result is far from the original.
    Case(("optimize", "--int8"), copies=2.5, output_bytes=210 * MIB),
)
_UNSHARED_CASES = (
    Case(("optimize",), output_bytes=790 * MIB, error=1e-3, files=1),
    Case(("convert",), error=1e-3, files=2),
)


def _goals(case: Case, result: Result, copy: Result) -> Iterator[tuple[str, str, bool]]:
    """Each goal, what was measured, and whether that meets it."""
    if result.failure or result.verdict is None:
        yield "finishes", str(result.failure), False
        return
    verdict = result.verdict
    runs = math.isfinite(verdict.error) and not verdict.problem
    yield "valid, loads, gives finite outputs", "yes" if runs else str(verdict), runs
    peak = result.peak_bytes
    yield f"memory at most {mib(_MEMORY_GOAL)}", mib(peak), peak <= _MEMORY_GOAL
    if case.copies:
        ratio = result.seconds / copy.seconds
        yield f"at most {case.copies} times the copy", f"{ratio:.2f}", ratio <= case.copies
    if case.output_bytes:
        size = result.output_bytes
        yield f"output at most {mib(case.output_bytes)}", mib(size), size <= case.output_bytes
    if case.error:
        yield f"relative L2 at most {case.error:.0e}", str(verdict), verdict.error <= case.error
    if case.files:
        files = result.output_files
        yield f"files written: {case.files}", str(files), files == case.files


def _command(binary: Path, case: Case, model: Path, output: Path) -> harness.Command:
    return [binary, case.arguments[0], model, "-o", output, *case.arguments[1:]]


def _measure(
    name: str, cases: tuple[Case, ...], rivals: list[peers.Peer], options: argparse.Namespace
) -> bool:
    model = models.path(name)
    samples = [models.feeds(name, 2, 16, "right"), models.feeds(name, 3, 9, "left", seed=1)]
    reference = harness.Reference(model, samples)

    def judge(job: str, output: Path) -> Verdict | None:
        return None if job == _COPY else reference.judge(output)

    jobs: dict[str, harness.Job] = {_COPY: harness.copy_job}
    jobs |= {case.name: functools.partial(_command, options.binary, case) for case in cases}
    jobs |= {peer.label: peer.command for peer in rivals}
    limits = harness.Limits(int(options.memory_cap * 1024 * MIB), options.time_limit)
    results = harness.race(model, jobs, options.repeats, limits, judge, options.temp_dir)
    if failure := results[_COPY].failure:
        raise RuntimeError(f"the baseline copy failed with {failure}")

    rows = [
        (case.name, goal, measured, "met" if met else "**missed**")
        for case in cases
        for goal, measured, met in _goals(case, results[case.name], results[_COPY])
    ]
    print(f"## {name}, {mib(results[_COPY].output_bytes)}\n")
    print(harness.results_table(results, _COPY), end="\n\n")
    print(harness.table(["Job", "Goal", "Measured", ""], rows), end="\n\n", flush=True)
    return all(row[-1] == "met" for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--binary", type=Path, required=True, help="the onnxmill to measure")
    parser.add_argument("--peers", action="store_true", help="also run the fp16 and int8 peers")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", choices=("shared", "unshared"), help="measure just one model")
    parser.add_argument("--model", default="albert-xxlarge", help="for fp16 and int8")
    parser.add_argument("--unshared-model", default="albert-xxlarge-unshared")
    parser.add_argument("--memory-cap", type=float, default=16, metavar="GIB")
    parser.add_argument("--time-limit", type=float, default=600, metavar="SECONDS")
    parser.add_argument("--temp-dir", type=Path, help="for outputs (default: the models' cache)")
    options = parser.parse_args()
    if not options.binary.is_file():
        parser.error(f"{options.binary} is missing; run ./bazelw build //cli:onnxmill")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    options.binary = options.binary.resolve()

    print(f"{harness.machine()}; interleaved runs of each job: {options.repeats}.\n")
    met = True
    if options.only != "unshared":
        rivals = peers.for_jobs("fp16", "int8") if options.peers else []
        met &= _measure(options.model, _SHARED_CASES, rivals, options)
    if options.only != "shared":
        met &= _measure(options.unshared_model, _UNSHARED_CASES, [], options)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
