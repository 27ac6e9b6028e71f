"""Measures what a second thread gains, and what a small --max-memory costs.

    tools/models/python -m tests.bench.resources --binary bazel-bin/cli/onnxmill

Prints Markdown. The exit status is 1 if a goal is missed. Use a quiet machine.
"""

import argparse
import hashlib
import sys
from collections.abc import Iterator
from pathlib import Path

from tests.bench import harness
from tools import models

_SETTINGS = ("--threads 1", "--threads 2", "--max-memory 32MiB")
# What the process takes beside the weights' working memory is that of a run on a tiny model.
_TINY = Path(__file__).parents[2] / "testdata/exports/tiny_albert.onnx"


def _goals(binary: Path, model: Path, mode: str) -> Iterator[harness.Goal]:
    digests = set()

    def job(setting: str) -> harness.Job:
        flags = ["--target", "ort-cpu", mode, *setting.split()]
        return lambda source, output: [binary, "optimize", source, "-o", output, *flags]

    def digest(_: str, output: Path) -> None:
        with output.open("rb") as file:
            digests.add(hashlib.file_digest(file, "sha1").digest())

    results = harness.race(model, {it: job(it) for it in _SETTINGS}, 9, judge=digest)
    print(mode, harness.results_table(results, _SETTINGS[0]), "", sep="\n\n", flush=True)
    one, two, small = results.values()
    is_same = len(digests) == 1 and not any(it.failure for it in results.values())
    yield f"{mode}: the same bytes under each setting", str(is_same), is_same
    with harness.scratch() as folder:
        extra = small.peak_bytes - harness.run(job("")(_TINY, folder / "tiny.onnx")).peak_bytes
    yield (
        f"{mode}: at most 32 MiB more than a tiny model",
        harness.mib(extra),
        extra <= 32 * harness.MIB,
    )
    if mode == "--int4":
        gain = one.seconds / two.seconds
        yield f"{mode}: two threads are 1.7 times faster", f"{gain:.2f}", gain >= 1.7


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--binary", type=Path, required=True, help="the onnxmill to measure")
    parser.add_argument("--model", default="albert-xxlarge", help="a name from tools.models")
    options = parser.parse_args()
    model = models.path(options.model)
    modes = ("--fp16", "--int8", "--int4")
    return harness.print_goals([it for mode in modes for it in _goals(options.binary, model, mode)])


if __name__ == "__main__":
    sys.exit(main())
