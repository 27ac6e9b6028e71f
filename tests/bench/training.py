"""Makes training artifacts for a model shaped like OPT-1.3B, beside a copy, and takes one step.

    tools/models/python -m tests.bench.training --binary bazel-bin/cli/onnxmill

Prints Markdown. The exit status is 1 if a goal is missed. It needs 16 GB of disk and of memory.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from tests.bench import harness
from tools.models import synthetic

_ROOT = Path(__file__).parents[2]
_FLAGS = ["--requires-grad", "^layer23_", "--loss", "mse", "--optimizer", "adamw"]
_STEP = """
import sys, numpy as np
from tests.training.support import training_api
api, folder = training_api(), sys.argv[1]
state = api.CheckpointState.load_checkpoint(f"{folder}/checkpoint")
module = api.Module(f"{folder}/training_model.onnx", state)
optimizer = api.Optimizer(f"{folder}/optimizer_model.onnx", module)
optimizer.set_learning_rate(1e-4)
inputs = np.arange(8)[None], np.zeros((1, 8, 50272), np.float32)
before = module(*inputs)
optimizer.step()
print(before, module(*inputs))
"""


def _losses_around_a_step(folder: Path) -> list[float]:
    prefix = subprocess.check_output([_ROOT / "tools/environment", "python"], text=True).strip()
    environment = os.environ | {"PYTHONPATH": f"{prefix}/training:{_ROOT}"}
    printed = subprocess.check_output(
        [f"{prefix}/bin/python", "-c", _STEP, folder], env=environment
    )
    return [float(it) for it in printed.split()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--binary", type=Path, required=True, help="the onnxmill to measure")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    losses: list[float] = []

    def generate(model: Path, output: Path) -> harness.Command:
        return [options.binary, "train-artifacts", model, "-o", output.parent, *_FLAGS]

    def step(job: str, output: Path) -> None:
        if job == "train-artifacts":
            losses.extend(_losses_around_a_step(output.parent))

    with harness.scratch() as folder:
        model = folder / "input/model.onnx"
        synthetic.generate("opt", 5_200_000_000, model)

        def state() -> list[tuple[Path, int, int]]:
            return [(it, it.stat().st_size, it.stat().st_ctime_ns) for it in model.parent.iterdir()]

        before = state()
        jobs: dict[str, harness.Job] = {"copy": harness.copy_job, "train-artifacts": generate}
        results = harness.race(model, jobs, options.repeats, judge=step)
        is_untouched = state() == before
    print(harness.machine(), harness.results_table(results, "copy"), "", sep="\n\n")
    copy, ours = results.values()
    ratio = ours.seconds / copy.seconds
    return harness.print_goals(
        [
            ("at most 256 MiB", harness.mib(ours.peak_bytes), ours.peak_bytes <= 256 * harness.MIB),
            ("at most 1.5 times the copy", f"{ratio:.2f}", ratio <= 1.5),
            ("the input is untouched", str(is_untouched), is_untouched),
            ("a step lowers the loss", str(losses), len(losses) == 2 and losses[1] < losses[0]),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
