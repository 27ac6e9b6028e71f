"""Measures real training steps with and without --recompute layers, beside PyTorch's checkpointing.

    tools/models/python --newest -m tests.bench.recomputation --binary bazel-bin/cli/onnxmill

Prints Markdown. The exit status is 1 if a goal is missed. It needs 20 GB of memory.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from tests.bench import harness
from tests.bench.harness import Arrays, Goal, mib
from tools import models
from tools.models import catalogue

_ROOT = Path(__file__).parents[2]
# The batch, the tokens, and the most memory that recomputation may leave.
_MODELS = {"minilm": (32, 256, 0.45), "bert-base": (8, 512, 0.35), "gpt2": (8, 512, 0.35)}
_RUNTIMES = ("portable", "training", "torch")
# The weights of the layers, by their own names or those of their nodes.
_LAYERS = r"(layer|h)[./]\d+[./]"


def _step(runtime: str, folder: Path, steps: int, *flags: str) -> dict[str, float]:
    python, variables = sys.executable, dict(os.environ)
    if runtime == "training":
        prefix = subprocess.check_output([_ROOT / "tools/environment", "python"], text=True).strip()
        python, variables["PYTHONPATH"] = f"{prefix}/bin/python", f"{prefix}/training:{_ROOT}"
    if flags:
        # glibc would keep the freed buffers in its turn.
        variables["MALLOC_MMAP_THRESHOLD_"] = "65536"
    job = [python, "-m", "tests.bench.training_step", runtime, str(folder), str(steps), *flags]
    return dict(json.loads(subprocess.check_output(job, env=variables)))


def _batch(name: str, rows: int, length: int) -> Arrays:
    feeds = models.feeds(name, rows, length)
    if name == "gpt2":
        return feeds | {"labels": np.roll(feeds["input_ids"], -1, axis=1)}
    width = (
        harness.session(models.path(name), plain=True)
        .run(None, models.feeds(name, 1, 2))[0]
        .shape[-1]
    )
    return feeds | {"target": np.zeros((rows, length, width), np.float32)}


def _make(name: str, binary: Path, folder: Path, batch: Arrays, flags: list[str]) -> Any:
    loss = "cross-entropy" if "labels" in batch else "mse"
    job: harness.Command = [binary, "train-artifacts", models.path(name), "-o", folder, "--json"]
    job = [*job, "--portable", "--requires-grad", _LAYERS, "--loss", loss, *flags]
    report = json.loads(subprocess.check_output(job))
    np.savez(folder / "batch.npz", allow_pickle=False, **batch)
    return report


def _sizes(graph: onnx.GraphProto, batch: Arrays) -> list[str]:
    sizes = {
        dim.dim_param: size
        for it in graph.input
        for dim, size in zip(it.type.tensor_type.shape.dim, batch[it.name].shape, strict=True)
        if dim.dim_param
    }
    return [f"--dim={name}={size}" for name, size in sizes.items()]


def _measure(name: str, options: argparse.Namespace, top: Path) -> Iterator[Goal]:
    rows, length, most = _MODELS[name]
    batch = _batch(name, options.batch or rows, length)
    graph = onnx.load(models.path(name)).graph
    plain, saving = top / "plain", top / "saving"
    trained = _make(name, options.binary, plain, batch, [])["trained"]
    flags = ["--recompute", "layers", *_sizes(graph, batch)]
    estimate = _make(name, options.binary, saving, batch, flags)["recomputation"]
    weights = {it.name: onnx.numpy_helper.to_array(it) for it in graph.initializer}
    np.savez(top / "weights.npz", allow_pickle=False, **{it: weights[it] for it in trained})
    del graph, weights
    (top / "repo.txt").write_text(catalogue.ENTRIES[name].repo or "")

    for runtime in options.runtimes:
        before = _step(runtime, plain, options.steps)
        after = _step("checkpointing" if runtime == "torch" else runtime, saving, options.steps)
        print(name, runtime, before, after, file=sys.stderr)
        label = f"{name}, {runtime}"
        memory, time = after["peak"] / before["peak"], after["seconds"] / before["seconds"]
        measured = f"{mib(int(after['peak']))} of {mib(int(before['peak']))}: {memory:.2f}"
        if runtime == "torch":
            yield f"{label}: for comparison", f"{measured}, in {time:.2f} of the time", True
            continue
        yield f"{label}: at most {most} of the memory", measured, memory <= most
        yield f"{label}: at most 1.4 of the time", f"{time:.2f}", time <= 1.4
        drift = abs(after["loss"] / before["loss"] - 1)
        yield f"{label}: the same loss", f"{drift:.1e}", drift <= 1e-5
        for when, folder, run in (("before", plain, before), ("after", saving, after)):
            growths = {"at default settings": run["growth"]}
            if runtime == "portable":
                growths["without the arena"] = _step(runtime, folder, 1, "--no-arena")["growth"]
            for how, growth in growths.items():
                ratio = estimate[f"peak_bytes_{when}"] / growth
                yield f"{label}: the estimate {when}, {how}", f"{ratio:.2f}", abs(ratio - 1) <= 0.25
        if "labels" in batch:
            kept = np.random.default_rng(0).random(batch["labels"].shape) < 0.15
            sparse = batch | {"labels": np.where(kept, batch["labels"], -100)}
            np.savez(plain / "batch.npz", allow_pickle=False, **sparse)
            gain = before["seconds"] / _step(runtime, plain, options.steps)["seconds"]
            np.savez(plain / "batch.npz", allow_pickle=False, **batch)
            yield f"{label}: 15% of the labels, 1.2 times as fast", f"{gain:.2f}", gain >= 1.2


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--binary", type=Path, required=True, help="the onnxmill to measure")
    parser.add_argument("--models", nargs="+", choices=_MODELS, default=list(_MODELS))
    parser.add_argument("--runtimes", nargs="+", choices=_RUNTIMES, default=_RUNTIMES)
    parser.add_argument("--steps", type=int, default=2)
    parser.add_argument("--batch", type=int, help="another number of rows")
    options = parser.parse_args()
    goals: list[Goal] = []
    for name in options.models:
        with harness.scratch() as folder:
            goals += _measure(name, options, folder)
    print(harness.machine(), end="\n\n")
    return harness.print_goals(goals)


if __name__ == "__main__":
    sys.exit(main())
