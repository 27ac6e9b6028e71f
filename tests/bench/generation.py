"""Times SmolLM2 in onnxruntime-genai, from `--int4 --for-generation` and from Microsoft's builder.

    tools/models/python --newest -m tests.bench.generation --binary bazel-bin/cli/onnxmill

The models take turns on the same random prompts. Prints Markdown. The exit status is 1 if ours is
more than 2% slower anywhere. It needs a quiet machine.
"""

import argparse
import statistics
import subprocess
import sys
import time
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


def _seconds(model: Any, prompt: harness.Arrays) -> tuple[float, float]:
    """Until the first new token, and the median for each after it."""
    length = prompt["input_ids"].size + _STEPS + 1
    settings = genai.GeneratorParams(model)
    settings.set_search_options(min_length=length, max_length=length, do_sample=False)
    generator = genai.Generator(model, settings)
    times = [time.perf_counter()]
    generator.append_tokens(prompt["input_ids"].astype(np.int32))
    for _ in range(_STEPS + 1):
        generator.generate_next_token()
        times.append(time.perf_counter())
    first, *steps = np.diff(times)
    return first, statistics.median(steps)


def _race(folders: dict[str, Path], length: int) -> dict[str, tuple[float, float]]:
    loaded = [(label, genai.Model(str(folder))) for label, folder in folders.items()]
    times: dict[str, list[tuple[float, float]]] = {label: [] for label in folders}
    for turn in range(_ROUNDS[length] + 1):
        prompt = models.feeds(_MODEL, 1, length, seed=turn)
        for label, model in loaded[:: -1 if turn % 2 else 1]:
            time.sleep(_PAUSE_SECONDS)
            times[label].append(_seconds(model, prompt))
    return {label: tuple(np.median(each[1:], axis=0)) for label, each in times.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the builder's model")
    options = parser.parse_args()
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
            times = _race({"builder": theirs, "ours": ours}, length)
            for index, title in enumerate(("The prompt", "Each token after it")):
                other, own = times["builder"][index], times["ours"][index]
                ratios.append(own / other)
                cells = (f"{other * 1e3:,.1f}", f"{own * 1e3:,.1f}", f"{ratios[-1]:.2f}")
                rows.append([f"{length:,}", title, *cells])
    print(f"{harness.machine()}; ONNX Runtime {onnxruntime.__version__}; median ms.", end="\n\n")
    print(harness.table(["Tokens", "", "The builder's", "Ours", "Ours / the builder's"], rows))
    return 0 if max(ratios) <= _NOISE else 1


if __name__ == "__main__":
    sys.exit(main())
