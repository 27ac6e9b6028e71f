"""Times `diff` of ALBERT-xxlarge against its fp16 form, beside a copy of the original.

    tools/models/python -m tests.bench.diff --binary bazel-bin/cli/onnxmill

Prints Markdown. The exit status is 1 if a goal is missed.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from tests.bench import harness
from tools import models


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--binary", type=Path, required=True, help="the onnxmill to measure")
    binary = parser.parse_args().binary
    original = models.path("albert-xxlarge")
    with harness.scratch() as folder:
        half = folder / "half.onnx"
        subprocess.check_output([binary, "convert", original, "-o", half, "--fp16"])

        def diff(model: Path, _: Path) -> harness.Command:
            """Status 1 says that they differ, as they should."""
            return ["sh", "-c", '"$@"; [ $? = 1 ]', "sh", binary, "diff", model, half]

        results = harness.race(original, {"copy": harness.copy_job, "diff": diff})
    print(harness.machine(), harness.results_table(results, "copy"), "", sep="\n\n")
    copy, ours = results.values()
    ratio, peak = ours.seconds / copy.seconds, ours.peak_bytes
    return harness.print_goals(
        [
            ("at most 2 times the copy", f"{ratio:.2f}", ratio <= 2 and not ours.failure),
            ("at most 200 MiB", harness.mib(peak), peak <= 200 * harness.MIB),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
