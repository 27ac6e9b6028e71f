"""Measures what verification costs: the memory of `verify`, and the gain from a zoo's cache.

    tools/models/python -m tests.bench.verification --binary bazel-bin/cli/onnxmill

Prints Markdown. The exit status is 1 if a goal is missed.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

from tests.bench import harness
from tests.bench.harness import MIB, mib
from tools import models

_MEMORY_GOAL = 300 * MIB
_CACHE_GOAL = 0.1
_SAMPLING_SECONDS = 0.01
_MANIFEST = Path(__file__).parents[2] / "testdata/zoo/manifest.json"


def _private_bytes(pid: int) -> int:
    """Resident memory that no file backs; 0 once the process has ended."""
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith("RssAnon:"):
            return int(line.split()[1]) * 1024
    return 0


def _verify(binary: Path, a: Path, b: Path) -> tuple[float, int]:
    """Seconds and peak private memory. The load check, in a child, counts only for the time."""
    start = time.perf_counter()
    peak = 0
    with subprocess.Popen([binary, "verify", a, b], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, _private_bytes(process.pid))
            time.sleep(_SAMPLING_SECONDS)
    if process.returncode != 0 or peak == 0:
        raise RuntimeError(f"verify ended with status {process.returncode}, at {peak} bytes")
    return time.perf_counter() - start, peak


def _seconds(command: harness.Command) -> float:
    run = harness.run(command)
    if run.failure:
        raise RuntimeError(run.failure)
    return run.seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--model", default="albert-xxlarge", help="a name from tools.models")
    parser.add_argument("--zoo", type=Path, default=_MANIFEST, help="a folder or a manifest")
    arguments = parser.parse_args()
    model = models.path(arguments.model)

    with harness.scratch() as folder:
        _seconds([arguments.binary, "optimize", model, "-o", folder / "model.onnx"])
        seconds, peak = _verify(arguments.binary, model, folder / "model.onnx")
        zoo = [arguments.binary, "zoo", arguments.zoo, "--cache-dir", folder / "cache"]
        first, second = _seconds(zoo), _seconds(zoo)

    rows = [
        [f"`verify` of {arguments.model} and its `optimize`", f"{seconds:.1f} s", mib(peak)],
        ["`zoo`, first run", f"{first:.2f} s", ""],
        ["`zoo`, cached", f"{second:.2f} s ({second / first:.1%})", ""],
    ]
    print(harness.table(["", "Time", "Private memory"], rows), harness.machine(), sep="\n\n")
    return 0 if peak < _MEMORY_GOAL and second < first * _CACHE_GOAL else 1


if __name__ == "__main__":
    sys.exit(main())
