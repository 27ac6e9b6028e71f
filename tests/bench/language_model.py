"""How close a quantized language model stays to float32, for its size, and what that took.

    tools/models/python --newest -m tests.bench.language_model \\
        --binary bazel-bin/cli/onnxmill --text FILE

FILE is the raw test split of WikiText-2. As `llama-perplexity --kl-divergence -c 512 --chunks 8`
does, this judges the second halves of its first 8 rows of 512 tokens. Calibration takes 32 such
rows from its last 300,000 characters. Other tools get the same. Prints Markdown. The exit status is
1 if a goal is missed.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.bench import harness, quantization_data
from tests.bench.harness import MIB, Arrays, Goal, mib
from tests.bench.language_model_peers import PEERS, Closeness, Predictor, Trial, predictor
from tests.bench.quantization_accuracy import Rows, log_softmax
from tools import models

_MODEL = "smollm2"
_LENGTH = 512
_MOST_RESIDENT = 700 * MIB


@dataclass(frozen=True)
class Job:
    """Flags, and the goals for them. The time is in runs of the float model over the samples."""

    flags: str
    most_mib: float | None = None
    most_divergence: float | None = None
    most_runs: float | None = None


_JOBS = {
    "int4": Job("--int4"),
    "int4-calibrated": Job("--int4 --calibration", 82, 0.11, 5),
    "82": Job("--max-size 82MiB --calibration", 82, 0.085, 12),
    "100": Job("--max-size 100MiB --calibration", 100, 0.03, 12),
    "int8": Job("--int8", 145, 0.03),
}


def token_rows(name: str, text: str, count: int, length: int = _LENGTH) -> list[Arrays]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(models.path(name).with_name("tokenizer.json")))
    ids = tokenizer.encode(text, add_special_tokens=False).ids[: count * length]
    rows = np.array(ids, np.int64).reshape(count, 1, length)
    return [models.feeds(name, 1, length) | {"input_ids": it} for it in rows]


def _predictions(predict: Predictor, samples: list[Arrays]) -> Iterator[Rows]:
    """Log probabilities for the second half of each row."""
    return (log_softmax(logits[len(logits) // 2 :]) for logits in map(predict, samples))


def make_trial(name: str, judging_text: str, calibration_text: str) -> Trial:
    judging = token_rows(name, judging_text, 8)
    expected = list(_predictions(predictor(models.path(name)), judging))

    def judge(predict: Predictor) -> Closeness:
        each = [
            ((np.exp(p) * (p - q)).sum(1).mean(), (p.argmax(1) == q.argmax(1)).mean())
            for p, q in zip(expected, _predictions(predict, judging), strict=True)
        ]
        return Closeness(*map(float, np.mean(each, axis=0)))

    calibration = token_rows(name, calibration_text, 32)
    repo = str(models.ENTRIES[name].repo)
    return Trial(repo, judging_text, judging, calibration_text, calibration, judge)


def _row(label: str, size: int, closeness: Closeness, *costs: str) -> list[str]:
    figures = f"{size / MIB:.1f} {closeness.divergence:.3g} {closeness.agreement:.1%}".split()
    row = [label, *figures, *(costs or ["", ""])]
    print(*row, file=sys.stderr)
    return row


def _seconds_per_sample(model: Path, feeds: Arrays) -> float:
    session = harness.session(model)
    session.run(None, feeds)
    start = time.perf_counter()
    for _ in range(3):
        session.run(None, feeds)
    return (time.perf_counter() - start) / 3


def _goals(job: Job, size: int, divergence: float, runs: float, peak: int) -> Iterator[Goal]:
    title = f"`{job.flags}`: at most"
    if job.most_mib and job.most_divergence:
        yield (
            f"{title} {job.most_divergence} in {job.most_mib} MiB",
            f"{divergence:.3g} in {size / MIB:.1f} MiB",
            divergence <= job.most_divergence and size <= job.most_mib * MIB,
        )
        yield f"{title} {mib(_MOST_RESIDENT)} resident", mib(peak), peak <= _MOST_RESIDENT
    if job.most_runs:
        yield f"{title} {job.most_runs} float runs", f"{runs:.1f}", runs <= job.most_runs


def speed_table(results: dict[str, Path]) -> str:
    """Milliseconds, with the models taking turns."""
    workloads = {
        "128 tokens": models.feeds(_MODEL, 1, 128),
        "One more": models.feeds(_MODEL, 1, 1, past=128),
    }
    times = [harness.latencies(results, feeds, rounds=20) for feeds in workloads.values()]
    rows = ([label, *(f"{1000 * it[label]:.1f}" for it in times)] for label in results)
    return harness.table(["Milliseconds", *workloads], rows)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--binary", type=Path, required=True, help="the onnxmill to measure")
    parser.add_argument("--text", type=Path, required=True)
    names = [*_JOBS, *PEERS]
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--keep", type=Path, help="a folder for the results and their reports")
    options = parser.parse_args()

    model, text = models.path(_MODEL), options.text.read_text(encoding="utf-8")
    trial = make_trial(_MODEL, text[:60_000], text[-300_000:])
    calibration = trial.calibration
    float_run = len(calibration) * _seconds_per_sample(model, calibration[0])
    rows: list[list[str]] = []
    goals: list[Goal] = []
    results: dict[str, Path] = {}
    with harness.scratch() as scratch:
        samples = quantization_data.write(scratch / "samples", calibration)
        for name in options.only:
            if name in PEERS:
                with harness.scratch() as folder:
                    rows += [_row(*it) for it in PEERS[name](trial, folder)]
                continue
            job, output = _JOBS[name], (options.keep or scratch) / name / "model.onnx"
            flags: list[str | Path] = [*job.flags.split()]
            flags += [samples] if "--calibration" in flags else []
            flags += ["--target", "ort-cpu", "--run-memory", "512MiB"]
            flags += ["--report", output.with_name("report.md")] if options.keep else []
            run = harness.run([options.binary, "optimize", model, "-o", output, *flags])
            if run.failure:
                raise RuntimeError(run.failure)
            size = sum(it.stat().st_size for it in harness.model_files(output))
            closeness, runs = trial.judge(predictor(output)), run.seconds / float_run
            goals += _goals(job, size, closeness.divergence, runs, run.peak_bytes)
            rows.append(_row(f"`{job.flags}`", size, closeness, f"{runs:.1f}", mib(run.peak_bytes)))
            results[rows[-1][0]] = output
        speeds = speed_table(results) if results else ""
    header = ["Quantizer", "MiB", "KL divergence", "Top-1 agreement", "Float runs", "Resident"]
    print(f"{harness.machine()}; a float run takes {float_run:.0f} s", end="\n\n")
    print(harness.table(header, rows), speeds, sep="\n\n", end="\n\n")
    return harness.print_goals(goals)


if __name__ == "__main__":
    sys.exit(main())
