"""Shared helpers for benchmarks: whole-process time and memory, correctness, latency, tables."""

import contextlib
import json
import math
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
import onnxruntime

MIB = 1 << 20
Arrays = dict[str, npt.NDArray[Any]]
Command = Sequence[str | Path]
# Given the input model and where to write, the command that does so.
Job = Callable[[Path, Path], Command]

_MEASURE = Path(__file__).with_name("measure.py")


@dataclass(frozen=True)
class Limits:
    """Zero means no limit. The cap is on the command's own process, not on its children."""

    memory_bytes: int = 0
    seconds: float = 0


NO_LIMITS = Limits()


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    failure: str | None
    cpu_seconds: float


def run(command: Command, limits: Limits = NO_LIMITS) -> Run:
    """Wall time and peak resident memory of a whole process."""
    launcher: Command = [sys.executable, "-I", "-S", _MEASURE]
    done = subprocess.run(
        [*launcher, str(limits.memory_bytes), str(limits.seconds), *command],
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    last_words = (done.stderr.strip().splitlines() or ["no message"])[-1][:200]
    if done.returncode != 0:
        raise RuntimeError(f"could not run {command[0]}: {last_words}")
    result = json.loads(done.stdout)
    status = result["status"]
    failure = result["stopped"] or (f"status {status}: {last_words}" if status else None)
    return Run(result["seconds"], result["peak_bytes"], failure, result["cpu_seconds"])


@contextlib.contextmanager
def scratch(parent: Path | None = None) -> Iterator[Path]:
    """A folder that is removed afterwards, whatever happens."""
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=parent) as folder:
        yield Path(folder).resolve()


def model_files(model: Path) -> list[Path]:
    """The model and its data files, which by convention extend its name."""
    return sorted(file for file in model.parent.iterdir() if file.name.startswith(model.name))


def copy_job(model: Path, output: Path) -> Command:
    """The baseline: `cp` of the model's files, really copying, then `sync` of the copies."""
    script = 'to=$1; shift; cp --reflink=never -- "$@" "$to" && sync "$to"/*'
    return ["sh", "-c", script, "sh", output.parent, *model_files(model)]


@dataclass(frozen=True)
class Verdict:
    """`error` is the worst relative L2 of any output; `problem` is what else is wrong."""

    error: float = math.inf
    problem: str | None = None

    def __str__(self) -> str:
        if self.problem and math.isinf(self.error):
            return self.problem
        return f"{self.error:.1e}" + (f"; {self.problem}" if self.problem else "")


@dataclass
class Result:
    """A job's runs on one model."""

    runs: list[Run] = field(default_factory=list)
    output_bytes: int = 0
    output_files: int = 0
    verdict: Verdict | None = None

    @property
    def failure(self) -> str | None:
        return self.runs[-1].failure if self.runs else None

    @property
    def seconds(self) -> float:
        """The median, or how long the run that failed took."""
        runs = self.runs[-1:] if self.failure else self.runs
        return statistics.median(each.seconds for each in runs)

    @property
    def peak_bytes(self) -> int:
        """The highest, because a memory goal must hold on every run."""
        return max(each.peak_bytes for each in self.runs)


def race(
    model: Path,
    jobs: Mapping[str, Job],
    repeats: int = 5,
    limits: Limits = NO_LIMITS,
    judge: Callable[[str, Path], Verdict | None] | None = None,
    temp_dir: Path | None = None,
    patience: float = math.inf,
) -> dict[str, Result]:
    """Runs the jobs in turn, `repeats` times over, so that drift affects all of them alike.

    Each run starts with the input in the page cache and writes to a fresh folder, on the model's
    file system unless `temp_dir` says otherwise. A job is not repeated once it fails, or once a run
    takes more than `patience` seconds. `judge` is given each job's name and its first output.
    """
    results = {name: Result() for name in jobs}
    for repeat in range(repeats):
        for name, job in jobs.items():
            result = results[name]
            if result.failure or any(it.seconds > patience for it in result.runs):
                continue
            with scratch(temp_dir or model.parent.parent) as folder:
                output = folder / model.name
                _warm(model)
                # Otherwise this run would pay for writing out what the one before left dirty.
                os.sync()
                result.runs.append(run(job(model, output), limits))
                if not result.failure and repeat == 0:
                    sizes = [file.stat().st_size for file in folder.rglob("*") if file.is_file()]
                    result.output_bytes, result.output_files = sum(sizes), len(sizes)
                    result.verdict = judge(name, output) if judge else None
    return results


def _warm(model: Path) -> None:
    buffer = bytearray(4 * MIB)
    for path in model_files(model):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def session(model: Path, threads: int = 0, plain: bool = False) -> Any:
    """A CPU session at default settings or, if `plain`, with no optimization or prepacking."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = threads
    if plain:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.disable_prepacking", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def evaluate(loaded: Any, feeds: Arrays) -> Arrays:
    names = [output.name for output in loaded.get_outputs()]
    return dict(zip(names, loaded.run(names, feeds), strict=True))


def relative_l2(actual: npt.NDArray[Any], expected: npt.NDArray[Any]) -> float:
    """Infinite if the shapes differ or a value is not finite."""
    if actual.shape != expected.shape:
        return math.inf
    difference = float(np.linalg.norm(actual.astype(np.float64) - expected))
    error = difference / (float(np.linalg.norm(expected.astype(np.float64))) or 1.0)
    return error if math.isfinite(error) else math.inf


class Reference:
    """The original's outputs on some inputs, computed once, to judge other models by."""

    def __init__(self, original: Path, samples: Sequence[Arrays]) -> None:
        loaded = session(original, plain=True)
        self._cases = [(feeds, evaluate(loaded, feeds)) for feeds in samples]

    def judge(self, model: Path) -> Verdict:
        """Asks onnx's checker, then runs the model in ONNX Runtime at its default settings."""
        problem = None
        try:
            onnx.checker.check_model(model, full_check=True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            # ONNX Runtime's own optimizer writes models that run but fail the checker.
            problem = f"fails the checker: {_one_line(error)}"
        verdict = self._run(model, plain=False)
        return Verdict(verdict.error, verdict.problem or problem)

    def _run(self, model: Path, plain: bool) -> Verdict:
        stage = "does not load"
        try:
            loaded = session(model, plain=plain)
            stage = "does not run"
            errors = []
            for feeds, expected in self._cases:
                actual = evaluate(loaded, feeds)
                errors += [relative_l2(actual[name], value) for name, value in expected.items()]
        except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
            return Verdict(problem=f"{stage}: {_one_line(error)}")
        return Verdict(max(errors))

    def judge_as_written(self, model: Path) -> Verdict:
        """Just runs the model, without optimizations, which is quick whatever its size."""
        return self._run(model, plain=True)


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:160]


def latencies(
    models: Mapping[str, Path], feeds: Arrays, rounds: int = 30, threads: int = 0
) -> dict[str, float]:
    """Median seconds per inference, with the models taking turns in a rotating order."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = threads
    # A session's threads would otherwise spin on, and slow the session whose turn is next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    sessions = [
        (name, onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"]))
        for name, path in models.items()
    ]
    times: dict[str, list[float]] = {name: [] for name in models}
    warm_up = 3
    for turn in range(warm_up + rounds):
        first = turn % len(sessions)
        for name, loaded in sessions[first:] + sessions[:first]:
            start = time.perf_counter()
            loaded.run(None, feeds)
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(each[warm_up:]) for name, each in times.items()}


Goal = tuple[str, str, bool]


def print_goals(goals: Iterable[Goal]) -> int:
    """Each is what was aimed at, what was measured, and whether that meets it. Returns the exit
    status."""
    rows = [(what, measured, "met" if met else "**missed**") for what, measured, met in goals]
    print(table(["Goal", "Measured", ""], rows), flush=True)
    return 0 if all(row[-1] == "met" for row in rows) else 1


def mib(size: int) -> str:
    return f"{size / MIB:,.{0 if size >= 10 * MIB else 2}f} MiB"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    cells = ([str(cell).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def results_table(results: Mapping[str, Result], baseline: str) -> str:
    """A race as a Markdown table, with times also as multiples of the job named `baseline`."""

    def row(name: str, result: Result) -> list[object]:
        times = [each.seconds for each in result.runs]
        return [
            name,
            f"{result.seconds:.2f} s ({min(times):.2f} to {max(times):.2f})",
            f"{result.seconds / results[baseline].seconds:.2f}",
            mib(result.peak_bytes),
            "" if result.failure else mib(result.output_bytes),
            result.failure or result.verdict or "",
        ]

    header = ["Job", "Median time (range)", "Ratio", "Peak memory", "Output", "Relative L2"]
    return table(header, [row(name, result) for name, result in results.items()])


def machine() -> str:
    """The hardware, to print beside the figures."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = len(os.sched_getaffinity(0))
    return f"{next(names, platform.machine())}, {cores} cores, {memory:.0f} GiB"
