"""Takes a synthetic Llama of 12 GB to 4 bits, and measures the memory.

    tools/models/python -m tests.bench.quantization_memory --binary bazel-bin/cli/onnxmill

Prints Markdown. The exit status is 1 if a goal is missed.
"""

import argparse
import sys
from pathlib import Path

from tests.bench import harness
from tools.models import synthetic


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--binary", type=Path, required=True, help="the onnxmill to measure")
    parser.add_argument("--gigabytes", type=float, default=12)
    options = parser.parse_args()

    def job(target: str) -> harness.Job:
        flags = ["--int4", "--target", target]
        return lambda model, output: [options.binary, "optimize", model, "-o", output, *flags]

    with harness.scratch() as folder:
        model = folder / "input" / "model.onnx"
        synthetic.generate("llama", int(options.gigabytes * 1e9), model)
        results = harness.race(model, {it: job(it) for it in ("onnx", "ort-cpu")}, repeats=1)
    print(harness.machine(), harness.results_table(results, "onnx"), "", sep="\n\n")
    return harness.print_goals(
        (
            f"{name}: at most 256 MiB",
            harness.mib(it.peak_bytes),
            not it.failure and it.peak_bytes <= 256 * harness.MIB,
        )
        for name, it in results.items()
    )


if __name__ == "__main__":
    sys.exit(main())
