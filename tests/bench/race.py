"""Races onnxmill against the other tools, and against `cp` plus `sync`.

    tools/models/python -m tests.bench.race --binary bazel-bin/cli/onnxmill

Prints Markdown. The exit status is 1 if a goal is missed. Use a quiet machine.
"""

import argparse
import functools
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tests.bench import chart, harness, peers
from tests.bench.harness import MIB, Goal, Result, Verdict, mib
from tools import models
from tools.models import synthetic

_COPY = "`cp` plus `sync`"
_ALBERT = "albert-xxlarge"
_LARGE = "llama-2.2gb"
# By model, the architecture that ONNX Runtime's optimizer is told.
_MODELS = {
    "minilm": "bert",
    "resnet-50": "bert",
    "bert-base": "bert",
    _ALBERT: "bert",
    "smollm2-shaped": "gpt2",
    _LARGE: "gpt2",
}


@dataclass(frozen=True)
class Task:
    flags: str
    # A result counts as right up to this relative L2 error. For quantization it is lax, since
    # made-up inputs and random weights overstate that error.
    tolerance: float
    # On a model over 100 MB: how many times faster than any peer, unless the copy's time is longer.
    lead: float | None
    copies_on_albert: float | None = None


_TASKS = {
    "simplify": Task("--passes simplify", 1e-3, 5),
    "fuse": Task("--target ort-cpu", 1e-3, 5),
    "fp16": Task("--target ort-cpu --fp16", 5e-2, 10, 1),
    "int8": Task("--target ort-cpu --int8", 1.5, 10, 1.5),
    "int4": Task("--target ort-cpu --int4", 1.5, None, 3),
}


def _ours(task: str) -> str:
    return f"onnxmill, {task}"


def _command(binary: Path, task: Task, model: Path, output: Path) -> harness.Command:
    return [binary, "optimize", model, "-o", output, *task.flags.split()]


def _is_right(result: Result, task: Task) -> bool:
    return (
        not result.failure and result.verdict is not None and result.verdict.error <= task.tolerance
    )


def _race(name: str, options: argparse.Namespace) -> dict[str, Result]:
    jobs: dict[str, harness.Job] = {_COPY: harness.copy_job}
    for key, task in _TASKS.items():
        jobs[_ours(key)] = functools.partial(_command, options.binary, task)
        for peer in [] if options.alone else peers.for_jobs(key):
            jobs[peer.label] = functools.partial(peer.command, model_type=_MODELS[name])
    with harness.scratch(options.temp_dir) as folder:
        if name == _LARGE:
            model = folder / "input/model.onnx"
            feeds = synthetic.generate("llama", 2_200_000_000, model).feeds(2, 8, "none", 0, 0)
        else:
            model, feeds = models.path(name), models.feeds(name, 2, 8, "right")
        reference = harness.Reference(model, [feeds])

        def judge(job: str, output: Path) -> Verdict | None:
            return None if job == _COPY else reference.judge_as_written(output)

        limits = harness.Limits(int(options.memory_cap * 1024 * MIB), options.time_limit)
        return harness.race(model, jobs, options.repeats, limits, judge, folder, options.patience)


def _fastest_peer(results: dict[str, Result], key: str) -> tuple[str, Result] | None:
    rivals = [(it.label, results[it.label]) for it in peers.for_jobs(key) if it.label in results]
    right = [it for it in rivals if _is_right(it[1], _TASKS[key])]
    return min(right, key=lambda it: it[1].seconds, default=None)


def _goals(name: str, results: dict[str, Result]) -> Iterator[Goal]:
    copy = results[_COPY]
    for key, task in _TASKS.items():
        ours, title = results[_ours(key)], f"{name}, {key}"
        is_sound = _is_right(ours, task) and ours.peak_bytes <= 200 * MIB
        yield (
            f"{title}: right, in 200 MiB",
            f"{ours.failure or ours.verdict}, {mib(ours.peak_bytes)}",
            is_sound,
        )
        copies = ours.seconds / copy.seconds
        if name == _ALBERT and task.copies_on_albert:
            yield (
                f"{title}: {task.copies_on_albert} copies",
                f"{copies:.2f}",
                copies <= task.copies_on_albert,
            )
        is_small = copy.output_bytes < 100e6
        wanted, peer = 5 if is_small else task.lead, _fastest_peer(results, key)
        if wanted and peer:
            lead = peer[1].seconds / ours.seconds
            measured = f"{lead:.1f} times {peer[0]}; {copies:.2f} copies"
            yield (
                f"{title}: {wanted} times faster",
                measured,
                lead >= wanted or (not is_small and copies <= 1),
            )


def _bars(results: dict[str, Result]) -> Iterator[chart.Group]:
    for key in _TASKS:
        ours, peer = results[_ours(key)], _fastest_peer(results, key)
        bars = [("onnxmill", ours), *([peer] if peer else [])]
        yield key, [chart.Bar(label, it.seconds, it.peak_bytes / MIB) for label, it in bars]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--binary", type=Path, required=True, help="the onnxmill to measure")
    parser.add_argument("--models", nargs="+", choices=_MODELS, default=list(_MODELS))
    parser.add_argument("--alone", action="store_true", help="leave out the other tools")
    parser.add_argument("--repeats", type=int, choices=range(1, 100), default=3, metavar="N")
    parser.add_argument(
        "--patience", type=float, default=600, metavar="SECONDS", help="a slower job runs once"
    )
    parser.add_argument("--memory-cap", type=float, default=16, metavar="GIB")
    parser.add_argument("--time-limit", type=float, default=600, metavar="SECONDS")
    parser.add_argument("--temp-dir", type=Path, help="for outputs; on the models' disk")
    parser.add_argument(
        "--chart", type=Path, help=f"draw the results on {_ALBERT} as this SVG file"
    )
    options = parser.parse_args()
    if not options.binary.is_file():
        parser.error(f"{options.binary} is missing; run ./bazelw build //cli:onnxmill")
    options.binary = options.binary.resolve()

    print(harness.machine())
    status = 0
    for name in options.models:
        results = _race(name, options)
        if failure := results[_COPY].failure:
            raise RuntimeError(f"the baseline copy failed with {failure}")
        print(f"\n## {name}, {mib(results[_COPY].output_bytes)}\n")
        print(harness.results_table(results, _COPY), end="\n\n")
        status |= harness.print_goals(_goals(name, results))
        if name == _ALBERT and options.chart:
            title = (
                "ALBERT-xxlarge, 785 MiB: onnxmill and the fastest other tool that gets it right"
            )
            options.chart.write_text(chart.draw(title, list(_bars(results))))
    return status


if __name__ == "__main__":
    sys.exit(main())
