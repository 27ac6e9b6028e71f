"""Runs one pinned case in any of the ways that take flags: the command, variables, Python."""

import json
import os
import shutil
import subprocess
import warnings
from collections.abc import Iterable
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnxmill

from tests.support import command

_WRITTEN = ("out", "dump", "cache", "scratch")
_EXCEPTIONS = ("VerificationError", "UsageError", "ModelError", "IoError", "InternalError")


@dataclass(frozen=True)
class Outcome:
    status: int
    printed: Any  # The JSON on stdout, if any.
    files: dict[str, bytes]  # Those under out/.
    message: str

    def models(self) -> dict[str, bytes]:
        """The files whose bytes are the same in every run."""
        reports = (".json", ".md", ".html", ".xml")
        return {name: it for name, it in self.files.items() if not name.endswith(reports)}


class Job:
    """`variation` overrides the flags of `line` that have the same name."""

    def __init__(self, line: str, variation: str = "") -> None:
        self.command, *words = line.split()
        self.operands = [it for it in words if it == "--output" or not it.startswith("--")]
        own = [it for it in words if it not in self.operands]
        self.flags = _flags(own) | _flags(variation.split())

    def run(self, folder: Path, as_variables: Iterable[str] = ()) -> Outcome:
        _clear(folder)
        flags = self.flags | {"json": [None]}
        variables = {variable_of(it): flags.pop(it)[0] or "true" for it in as_variables}
        words = [f"--{n}" if it is None else f"--{n}={it}" for n in flags for it in flags[n]]
        done = run_command(self.command, *self.operands, *words, cwd=folder, **variables)
        printed = json.loads(done.stdout) if done.stdout else None
        return Outcome(done.returncode, printed, _files(folder), done.stderr)

    def suits_python(self) -> bool:
        """The module has neither zoos nor jobs on several models."""
        is_batch = {"models", "spoilt"} & set(self.operands) or "share-weights" in self.flags
        return self.command not in ("zoo", "passes") and not is_batch

    def call(self, folder: Path) -> Outcome:
        _clear(folder)
        function = getattr(onnxmill, self.command.replace("-", "_"))
        operands = [it for it in self.operands if it not in ("-o", "--output")]
        keywords = {
            name.replace("-", "_"): values if len(values) > 1 else values[0] or True
            for name, values in self.flags.items()
        }
        keywords.setdefault("log_level", "warning")  # It would last from an earlier case.
        try:
            with chdir(folder), warnings.catch_warnings(action="ignore"):
                result = function(*operands, **keywords)
        except onnxmill.Error as error:
            status = [isinstance(error, getattr(onnxmill, it)) for it in _EXCEPTIONS].index(True)
            return Outcome(status + 1, None, _files(folder), str(error))
        report = dict(result.report if isinstance(result, onnxmill.Model) else result)
        status = {"mismatch": 1, "inconclusive": 3}.get(report.get("verdict", ""), 0)
        return Outcome(status, report, _files(folder), "")


def variable_of(flag: str) -> str:
    return "ONNXMILL_" + flag.upper().replace("-", "_")


def run_command(
    *arguments: str, cwd: Path | None = None, **variables: str
) -> subprocess.CompletedProcess[str]:
    return command.run(*arguments, status=None, cwd=cwd, env=os.environ | variables)


def _flags(words: list[str]) -> dict[str, list[str | None]]:
    flags: dict[str, list[str | None]] = {}
    for word in words:
        name, equals, value = word.removeprefix("--").partition("=")
        flags.setdefault(name, []).append(value if equals else None)
    return flags


def _clear(folder: Path) -> None:
    for name in _WRITTEN:
        shutil.rmtree(folder / name, ignore_errors=True)


def _files(folder: Path) -> dict[str, bytes]:
    paths = (it for it in sorted((folder / "out").glob("*")) if it.is_file())
    return {it.name: it.read_bytes() for it in paths}
