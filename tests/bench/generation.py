"""Times SmolLM2 in onnxruntime-genai, from `--int4 --for-generation` and from Microsoft's builder.

    tools/models/python --newest -m tests.bench.generation --binary bazel-bin/cli/onnxmill

The models take turns on the same random prompts. Prints Markdown. The exit status is 1 if ours is
more than 2% slower anywhere. Wall time needs a quiet machine. With `--cpu-time` both run at once on
one core, so the scheduler gives them turns of milliseconds, and other load slows both alike.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import onnxruntime_genai as genai

from tests.bench import harness
from tests.bench.language_model_peers import run_model_builder
from tools import models

_MODEL = "smollm2"
_NOISE = 1.02
_STEPS = 32
# By the length of the prompt.
_ROUNDS = {128: 15, 2048: 9}
# An idle session's threads spin for a while, and would slow the one whose turn is next.
_PAUSE_SECONDS = 0.3


# Seconds until the first new token, and for each after it.
Seconds = tuple[float, float]


def _seconds(
    model: Any, prompt: harness.Arrays, clock: Callable[[], float], wait: Callable[[], object]
) -> Seconds:
    """Calls `wait` before the prompt, and before the steps."""
    length = prompt["input_ids"].size + _STEPS + 1
    settings = genai.GeneratorParams(model)
    settings.set_search_options(min_length=length, max_length=length, do_sample=False)
    generator = genai.Generator(model, settings)
    wait()
    start = clock()
    generator.append_tokens(prompt["input_ids"].astype(np.int32))
    generator.generate_next_token()
    first = clock() - start
    wait()
    times = [clock()]
    for _ in range(_STEPS):
        generator.generate_next_token()
        times.append(clock())
    return first, statistics.median(np.diff(times))


def _prompts(length: int) -> list[harness.Arrays]:
    """The first is for warming up."""
    return [models.feeds(_MODEL, 1, length, seed=turn) for turn in range(_ROUNDS[length] + 1)]


def _in_turns(folders: list[Path], length: int) -> list[list[Seconds]]:
    loaded = [genai.Model(str(it)) for it in folders]
    times: list[list[Seconds]] = [[] for _ in folders]
    for turn, prompt in enumerate(_prompts(length)):
        for model, each in list(zip(loaded, times, strict=True))[:: -1 if turn % 2 else 1]:
            time.sleep(_PAUSE_SECONDS)
            each.append(_seconds(model, prompt, time.perf_counter, lambda: None))
    return times


def _on_first_core(folder: Path, length: int, barrier: Any) -> list[Seconds]:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    config = genai.Config(str(folder))
    decoder = {"session_options": {"intra_op_num_threads": 1}}
    config.overlay(json.dumps({"model": {"decoder": decoder}}))
    model = genai.Model(config)
    return [_seconds(model, it, time.process_time, barrier.wait) for it in _prompts(length)]


def _at_once(folders: list[Path], length: int) -> list[list[Seconds]]:
    spawn = multiprocessing.get_context("spawn")
    with spawn.Manager() as manager, spawn.Pool(len(folders)) as pool:
        barrier = manager.Barrier(len(folders), timeout=600)
        return pool.starmap(_on_first_core, [(it, length, barrier) for it in folders])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the builder's model")
    parser.add_argument("--cpu-time", action="store_true", help="on one core, by CPU time")
    options = parser.parse_args()
    race = _at_once if options.cpu_time else _in_turns
    rows, ratios = [], []
    with harness.scratch() as scratch:
        ours, theirs = scratch / "ours", (options.keep or scratch) / "builder"
        job: list[str | Path] = [
            models.path(_MODEL).parent,
            "-o",
            ours,
            "--int4",
            "--for-generation",
        ]
        subprocess.run([options.binary, "optimize", *job], check=True, stdout=subprocess.DEVNULL)
        if not (theirs / "genai_config.json").exists():
            run_model_builder(str(models.ENTRIES[_MODEL].repo), theirs, "prune_lm_head=true")
        for length in _ROUNDS:
            times = np.median(np.array(race([theirs, ours], length))[:, 1:], axis=1)
            for index, title in enumerate(("The prompt", "Each token after it")):
                other, own = times[:, index]
                ratios.append(own / other)
                cells = (f"{other * 1e3:,.1f}", f"{own * 1e3:,.1f}", f"{ratios[-1]:.2f}")
                rows.append([f"{length:,}", title, *cells])
    print(f"{harness.machine()}; ONNX Runtime {onnxruntime.__version__}; median ms.", end="\n\n")
    print(harness.table(["Tokens", "", "The builder's", "Ours", "Ours / the builder's"], rows))
    return 0 if max(ratios) <= _NOISE else 1


if __name__ == "__main__":
    sys.exit(main())
