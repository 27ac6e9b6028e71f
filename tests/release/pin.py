"""Records what the built command and module offer in testdata/release/VERSION.

docs/building.md says when and how to run it.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import onnxmill

from tests.release import surface
from tests.release.cases import cases
from tests.release.inputs import write_inputs
from tests.release.jobs import Job, run_command
from tests.support.command import TESTDATA

# They are no settings, so no case has them among its flags.
_SYNTAX = {"-h", "--help", "--version", "-o", "--output", "--json"}


def store_files(folder: Path) -> None:
    """Leaves in stored/ the files that a later release must read."""
    files = ("--report=stored/report.json", "--baseline=stored/baseline.json", "--update-baseline")
    run_command("zoo", "manifest.json", *files, cwd=folder).check_returncode()


def record_cases(folder: Path, keys: surface.Keys) -> list[dict[str, Any]]:
    outcomes = {it: Job(*it).run(folder) for it in cases(surface.passes())}
    records = []
    for (line, variation), outcome in outcomes.items():
        keys.add_job(Job(line, variation), outcome)
        # The cases with only some of these flags, and another output, show that the rest matter.
        unlike = [
            fewer
            for (other_line, fewer), other in outcomes.items()
            if other_line == line
            and set(fewer.split()) < set(variation.split())
            and other.status == outcome.status == 0
            and other.models() != outcome.models()
        ]
        record = {"line": line, "with": variation, "status": outcome.status}
        records.append(record | {"files": list(outcome.files), "unlike": unlike})
    return records


def unused_flags(flags: dict[str, list[str]], records: list[dict[str, Any]]) -> list[str]:
    jobs = [Job(it["line"], it["with"]) for it in records]
    used = {f"{job.command} --{name}" for job in jobs for name in job.flags}
    listed = (f"{name} {it}" for name in flags for it in flags[name] if it not in _SYNTAX)
    return [it for it in listed if it not in used]


def write_lines(path: Path, items: dict[str, Any] | list[Any]) -> None:
    """JSON with one entry to a line."""
    if isinstance(items, dict):
        lines = (f"{json.dumps(key)}: {json.dumps(it)}" for key, it in items.items())
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    else:
        path.write_text("[\n" + ",\n".join(map(json.dumps, items)) + "\n]\n")


def main() -> None:
    into = TESTDATA / "release" / onnxmill.__version__
    if into.exists():
        sys.exit(f"{into} exists, and a pinned release never changes")
    with tempfile.TemporaryDirectory() as scratch:
        folder, keys, flags = Path(scratch), surface.Keys(), surface.flags()
        write_inputs(folder)
        store_files(folder)
        records = record_cases(folder, keys)
        if unused := unused_flags(flags, records):
            sys.exit(f"tests/release/cases.py has no case for: {', '.join(unused)}")
        names = (it[2:] for it in flags["optimize"] if it.startswith("--"))
        variables = [it for it in names if surface.has_variable(it, folder)]
        shutil.copytree(folder / "stored", into / "stored")
    write_lines(into / "cases.json", records)
    write_lines(into / "keys.json", keys.types())
    write_lines(into / "variables.json", variables)
    write_lines(into / "flags.json", flags)
    write_lines(into / "passes.json", surface.passes())
    write_lines(into / "python.json", surface.python())
    write_lines(into / "rules.json", surface.rules())


if __name__ == "__main__":
    main()
