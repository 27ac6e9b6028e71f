"""Counts the planted faults that `verify` catches, and the sound results that it rejects.

    tools/models/python -m tests.bench.mutations --binary bazel-bin/cli/onnxmill

Prints Markdown, and each verdict on stderr as it comes. The exit status is 1 if a goal is missed.
"""

import argparse
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from tests.bench import faults, harness, mutation_data
from tests.bench.mutation_trials import (
    EXPORTS,
    PRECISIONS,
    Subject,
    Trial,
    committed_export,
    try_faults,
    try_sound,
)
from tools import models

_GOAL = 0.98
_EXPORTS = {f"tiny_{name}": name for name in EXPORTS}


def _subject(name: str) -> Subject:
    if name in _EXPORTS:
        return committed_export(_EXPORTS[name])
    return Subject(models.path(name), mutation_data.SAMPLES[name]())


def _caught(trials: Iterable[Trial]) -> str:
    found = [it.verdict == "mismatch" for it in trials]
    return f"{sum(found)}/{len(found)}" if found else ""


def _faults_table(trials: Mapping[str, list[Trial]]) -> str:
    rows = [
        [
            name,
            *(_caught(it for it in own if it.kind == kind) for kind in faults.KINDS),
            _caught(own),
        ]
        for name, own in trials.items()
    ]
    return harness.table(["Caught", *faults.KINDS, "all"], rows)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    names = [*_EXPORTS, *mutation_data.SAMPLES]
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--models", nargs="+", choices=names, default=names)
    parser.add_argument("--precisions", nargs="*", choices=PRECISIONS, default=list(PRECISIONS))
    parser.add_argument("--per-kind", type=int, help="faults; 8, or 2 in a trained model")
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def main() -> int:
    arguments = _arguments()
    trials: dict[str, list[Trial]] = {}
    verdicts: dict[str, list[str]] = {}
    for name in arguments.models:
        subject = _subject(name)
        per_kind = 8 if name in _EXPORTS else 2
        if arguments.per_kind is not None:
            per_kind = arguments.per_kind
        trials[name], verdicts[name] = [], []
        for trial in try_faults(arguments.binary, subject, per_kind, arguments.seed):
            print(name, trial, file=sys.stderr)
            trials[name].append(trial)
        for precision in arguments.precisions:
            verdict, reason = try_sound(arguments.binary, subject, precision)
            print(name, precision, verdict, reason, file=sys.stderr)
            verdicts[name].append(verdict)

    every = [it for own in trials.values() for it in own]
    missed = [
        [name, it.kind, it.place, f"{it.effect:.1e}", it.verdict]
        for name, own in trials.items()
        for it in own
        if it.verdict != "mismatch"
    ]
    sound = [it for own in verdicts.values() for it in own]
    rejected = sum(it != "match" for it in sound)
    print(
        _faults_table(trials),
        harness.table(["Missed", "Kind", "Place", "Effect", "Verdict"], missed),
        harness.table(["Sound", *arguments.precisions], ([k, *v] for k, v in verdicts.items())),
        sep="\n\n",
        end="\n\n",
    )
    return harness.print_goals(
        [
            (
                f"{_GOAL:.0%} of faults caught",
                _caught(every),
                bool(every) and len(missed) <= (1 - _GOAL) * len(every),
            ),
            ("no sound result rejected", f"{rejected}/{len(sound)}", rejected == 0),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
