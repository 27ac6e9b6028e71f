"""Measures what verification costs: the memory of `verify`, and the gain from a zoo's cache.

    tools/models/python -m tests.bench.verification --binary bazel-bin/cli/onnxmill

Prints Markdown. The exit status is 1 if a goal is missed.
"""

import argparse
import sys
from pathlib import Path

from tests.bench import harness
from tests.bench.harness import MIB, mib
from tools import models

_MEMORY_GOAL = 2048 * MIB
_CACHE_GOAL = 0.1
_MANIFEST = Path(__file__).parents[2] / "testdata/zoo/manifest.json"


def _run(command: harness.Command) -> harness.Run:
    run = harness.run(command)
    if run.failure:
        raise RuntimeError(run.failure)
    return run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--model", default="albert-xxlarge", help="a name from tools.models")
    parser.add_argument("--zoo", type=Path, default=_MANIFEST, help="a folder or a manifest")
    arguments = parser.parse_args()
    model = models.path(arguments.model)

    with harness.scratch() as folder:
        _run([arguments.binary, "optimize", model, "-o", folder / "model.onnx"])
        verify = _run([arguments.binary, "verify", model, folder / "model.onnx"])
        seconds, peak = verify.seconds, verify.peak_bytes
        zoo = [arguments.binary, "zoo", arguments.zoo, "--cache-dir", folder / "cache"]
        first, second = _run(zoo).seconds, _run(zoo).seconds

    rows = [
        [f"`verify` of {arguments.model} and its `optimize`", f"{seconds:.1f} s", mib(peak)],
        ["`zoo`, first run", f"{first:.2f} s", ""],
        ["`zoo`, cached", f"{second:.2f} s ({second / first:.1%})", ""],
    ]
    print(harness.table(["", "Time", "Resident memory"], rows), harness.machine(), sep="\n\n")
    return 0 if peak < _MEMORY_GOAL and second < first * _CACHE_GOAL else 1


if __name__ == "__main__":
    sys.exit(main())
