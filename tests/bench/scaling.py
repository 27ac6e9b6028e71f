"""How much longer `optimize` takes on a graph with ten times the nodes.

    tools/models/python -m tests.bench.scaling --binary bazel-bin/cli/onnxmill

Each time is the processor time of a whole process, and the least of several runs, since whatever
else the machine does can only add to it. The exit status is 1 if a ratio misses the goal.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import onnx

from tests.bench import deep_graphs, harness

GOAL = 12
JOBS = ("", "--target ort-cpu", "--fp16", "--int4")


@dataclass(frozen=True)
class Subject:
    name: str
    build: Callable[[int], onnx.ModelProto]
    size: int  # The smaller of the two, in the unit that `build` takes.
    jobs: tuple[str, ...]


SUBJECTS = (
    Subject("chain", deep_graphs.chain, 20_000, JOBS[:1]),
    Subject("blocks", deep_graphs.blocks, 20_000, JOBS[:1]),
    Subject("bert", deep_graphs.BERT, 100, JOBS),
    Subject("gpt2", deep_graphs.GPT2, 100, JOBS),
    Subject("llama", deep_graphs.LLAMA, 100, JOBS),
)


def _write(subject: Subject, size: int, folder: Path) -> tuple[Path, int]:
    """The model's file, and its number of nodes."""
    model = subject.build(size)
    path = folder / f"{size}.onnx"
    onnx.save(model, path)
    return path, len(model.graph.node)


def _best_runs(binary: str, job: str, models: list[Path], repeats: int) -> list[harness.Run]:
    """The quickest run on each model. They take turns, so that drift affects them alike."""
    runs: dict[Path, list[harness.Run]] = {model: [] for model in models}
    for _ in range(repeats):
        for model in models:
            with harness.scratch(model.parent) as out:
                run = harness.run([binary, "optimize", model, "-o", out / "m.onnx", *job.split()])
            if run.failure:
                sys.exit(f"optimize {job} failed on {model.name}: {run.failure}")
            runs[model].append(run)
    return [min(each, key=lambda run: run.cpu_seconds) for each in runs.values()]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--binary", default="bazel-bin/cli/onnxmill")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=[it.name for it in SUBJECTS], action="append")
    arguments = parser.parse_args()

    rows, ratios = [], []
    for subject in SUBJECTS:
        if arguments.only and subject.name not in arguments.only:
            continue
        with harness.scratch() as folder:
            written = [_write(subject, size, folder) for size in (subject.size, 10 * subject.size)]
            models = [path for path, _ in written]
            for job in subject.jobs:
                small, large = _best_runs(arguments.binary, job, models, arguments.repeats)
                ratios.append(large.cpu_seconds / small.cpu_seconds)
                rows.append(
                    [
                        subject.name,
                        f"`{job}`" if job else "",
                        " / ".join(f"{nodes:,}" for _, nodes in written),
                        f"{small.cpu_seconds:.3f} / {large.cpu_seconds:.2f}",
                        f"{ratios[-1]:.1f}",
                        harness.mib(large.peak_bytes),
                    ]
                )
    print(harness.table(["Graph", "Flags", "Nodes", "Seconds", "Ratio", "Peak memory"], rows))
    print(f"\n{harness.machine()}\n")
    worst = max(ratios)
    return harness.print_goals([(f"every ratio is at most {GOAL}", f"{worst:.1f}", worst <= GOAL)])


if __name__ == "__main__":
    sys.exit(main())
