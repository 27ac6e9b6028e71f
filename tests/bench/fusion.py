"""Measures the latency of `--target ort-cpu` beside the original's and the peers'.

    tools/models/python --newest -m tests.bench.fusion --binary bazel-bin/cli/onnxmill [--peers]

With `--int8` all are quantized: ours by that flag, and the original by ONNX Runtime's quantizer.
Prints Markdown. The exit status is 1 if ours is more than 2% slower than any other. Wall time
needs a quiet machine; `--cpu-time` runs on one thread and counts that thread's time instead.
"""

import argparse
import math
import statistics
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnxruntime

from tests.bench import harness, peers
from tools import models

_ORIGINAL = "original"
_OURS = "onnxmill"
_STANDARD = "onnxmill, `onnx`"
_TARGETS = {_STANDARD: "onnx", _OURS: "ort-cpu"}
_NOISE = 1.02
_TOLERANCE = 1e-3
_LIMITS = harness.Limits(memory_bytes=12 << 30, seconds=300)


@dataclass(frozen=True)
class Workload:
    title: str
    length: int
    past: int
    rounds: int


# By model: the architecture that ONNX Runtime's optimizer is told, and what is run.
_MODELS = {
    "bert-base": (
        "bert",
        [
            Workload("BERT-base, 128 tokens", 128, 0, 12),
            Workload("BERT-base, 512 tokens", 512, 0, 6),
        ],
    ),
    "vit-base": ("vit", [Workload("ViT-base", 1, 0, 10)]),
    "whisper-tiny": ("bart", [Workload("Whisper-tiny, encoder", 1, 0, 6)]),
    "wav2vec2": ("bert", [Workload("wav2vec2-base, 2 seconds", 100, 0, 8)]),
    "dinov2": ("vit", [Workload("DINOv2-small, 224 x 288", 7, 0, 40)]),
    "unet-shaped": ("unet", [Workload("A small UNet, 32 x 36", 16, 0, 24)]),
    "gpt2": ("gpt2", [Workload("GPT-2, one step after 128", 1, 128, 40)]),
    "smollm2": ("gpt2", [Workload("SmolLM2, one step after 128", 1, 128, 40)]),
}


def _load(model: Path, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = threads
    # A session's threads would otherwise spin on, and slow the session whose turn is next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _peers(options: argparse.Namespace) -> list[peers.Peer]:
    jobs = ["int8"] if options.int8 else ["simplify", "fuse"]
    return peers.for_jobs(*jobs) if options.peers else []


def _candidates(name: str, options: argparse.Namespace) -> Iterator[tuple[str, Any]]:
    """Each tool's output, loaded. A peer that fails is reported and left out."""
    source = models.path(name)
    threads = 1 if options.cpu_time else 0
    yield _ORIGINAL, _load(source, threads)
    flags = ["--int8"] if options.int8 else []
    tools: list[str | peers.Peer] = [*_TARGETS, *_peers(options)]
    for tool in tools:
        peer = None if isinstance(tool, str) else tool
        label = tool if isinstance(tool, str) else tool.name
        with harness.scratch() as folder:
            output = folder / source.name
            ours = [options.binary, "optimize", source, "-o", output, *flags, "--target"]
            try:
                run = harness.run(
                    peer.command(source, output, _MODELS[name][0])
                    if peer
                    else [*ours, _TARGETS[label]],
                    _LIMITS,
                )
                if run.failure:
                    raise RuntimeError(run.failure)
                yield label, _load(output, threads)
            except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
                if not peer:
                    raise
                print(f"{label} fails on {name}: {error}", file=sys.stderr)


def _is_right(
    session: Any, feeds: harness.Arrays, expected: harness.Arrays, tolerance: float
) -> bool:
    try:
        actual = harness.evaluate(session, feeds)
    except Exception:  # As above.
        return False
    return all(harness.relative_l2(actual[key], it) <= tolerance for key, it in expected.items())


def _latencies(
    sessions: Mapping[str, Any], feeds: harness.Arrays, rounds: int, options: argparse.Namespace
) -> dict[str, float]:
    """Median seconds of those that give the original's results, which take turns."""
    expected = harness.evaluate(sessions[_ORIGINAL], feeds)
    clock = time.process_time if options.cpu_time else time.perf_counter
    # How close a quantized model comes is another benchmark's question.
    tolerance = sys.float_info.max if options.int8 else _TOLERANCE
    labels = [label for label, it in sessions.items() if _is_right(it, feeds, expected, tolerance)]
    times: dict[str, list[float]] = {label: [] for label in labels}
    for turn in range(rounds):
        first = turn % len(labels)
        for label in labels[first:] + labels[:first]:
            start = clock()
            sessions[label].run(None, feeds)
            times[label].append(clock() - start)
    return {label: statistics.median(each) for label, each in times.items()}


def _measure(name: str, options: argparse.Namespace) -> Iterator[tuple[str, dict[str, float]]]:
    sessions = dict(_candidates(name, options))
    for workload in _MODELS[name][1]:
        feeds = models.feeds(name, 1, workload.length, past=workload.past)
        latencies = _latencies(sessions, feeds, workload.rounds, options)
        if _OURS not in latencies:
            raise RuntimeError(f"our {name} does not give the original's results")
        print(workload.title, latencies, file=sys.stderr, flush=True)
        yield workload.title, latencies


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--binary", type=Path, required=True, help="the onnxmill to measure")
    parser.add_argument("--only", choices=_MODELS, action="append", help="measure just this model")
    parser.add_argument("--peers", action="store_true", help="also run the other optimizers")
    parser.add_argument("--int8", action="store_true", help="compare the quantized models")
    parser.add_argument("--cpu-time", action="store_true", help="one thread, by its CPU time")
    options = parser.parse_args()
    if not options.binary.is_file():
        parser.error(f"{options.binary} is missing; run ./bazelw build //cli:onnxmill")

    rivals = [_ORIGINAL, *(peer.name for peer in _peers(options))]
    columns = [*rivals, *_TARGETS]
    rows, gains, is_slower = [], [], False
    for name in options.only or _MODELS:
        for title, latencies in _measure(name, options):
            gains.append(min(latencies.get(it, math.inf) for it in rivals) / latencies[_OURS])
            is_slower |= latencies[_OURS] > _NOISE * min(latencies.values())
            cells = (f"{latencies[it] * 1e3:.1f}" if it in latencies else "fails" for it in columns)
            rows.append([title, *cells, f"{gains[-1]:.3f}"])
    method = "CPU time on one thread" if options.cpu_time else "wall time on all cores"
    print(f"{harness.machine()}; ONNX Runtime {onnxruntime.__version__}; median {method}, in ms.\n")
    print(harness.table(["Workload", *columns, "Best other tool / ours"], rows))
    print(f"\nGeometric mean of the last column: {statistics.geometric_mean(gains):.3f}")
    return int(is_slower)


if __name__ == "__main__":
    sys.exit(main())
