"""Times every form of each block that `--target ort-cpu` chooses among.

    tools/models/python -m tests.bench.lowerings

Runs in the oldest and the newest ONNX Runtime that onnxmill supports, at default settings, with the
forms taking turns. Prints Markdown, with the fastest form of each block in bold. It needs a quiet
machine.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import onnx
import onnxruntime

from tests.bench import harness
from tests.bench.lowering_blocks import Block, blocks

_ROOT = Path(__file__).resolve().parents[2]
_SECONDS_PER_FORM = 0.3

# Seconds by block and form.
Times = dict[str, dict[str, float]]


def _time(block: Block) -> dict[str, float]:
    with harness.scratch() as folder:
        paths = {form: folder / f"{index}.onnx" for index, form in enumerate(block.forms)}
        for form, path in paths.items():
            onnx.save(block.model(form), path)
        slowest = max(harness.latencies(paths, block.feeds(), rounds=1).values())
        rounds = min(max(round(_SECONDS_PER_FORM / slowest), 15), 2000)
        return harness.latencies(paths, block.feeds(), rounds)


def _times_in(overlay: str, only: str) -> tuple[str, Times]:
    """Runs this module in the tests' Python, which has both releases."""
    found = subprocess.check_output([_ROOT / "tools/environment", "python"], text=True)
    prefix = Path(found.strip())
    environment = os.environ | {"PYTHONPATH": f"{prefix / overlay}:{_ROOT}"}
    command = [str(prefix / "bin/python"), "-m", "tests.bench.lowerings", "--here", "--only", only]
    version, times = json.loads(subprocess.check_output(command, env=environment))
    return version, times


def _cell(times: dict[str, float], form: str) -> str:
    text = f"{times[form] * 1e6:,.0f}"
    return f"**{text}**" if times[form] == min(times.values()) else text


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="a pattern for the titles of the blocks")
    parser.add_argument("--here", action="store_true", help="print JSON for this Python's runtime")
    options = parser.parse_args()
    if options.here:
        times = {it.title: _time(it) for it in blocks() if re.search(options.only, it.title)}
        print(json.dumps([onnxruntime.__version__, times]))
        return 0
    results = dict(_times_in(overlay, options.only) for overlay in ("oldest", "newest"))
    rows = [
        ["" if index else title, form, *(_cell(it[title], form) for it in results.values())]
        for title, forms in next(iter(results.values())).items()
        for index, form in enumerate(forms)
    ]
    print(f"{harness.machine()}; median microseconds.", end="\n\n")
    print(harness.table(["Block", "Form", *results], rows))
    return 0


if __name__ == "__main__":
    sys.exit(main())
