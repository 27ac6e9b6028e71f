"""Runs the onnxmill command, under Bazel or from a checkout in which it has been built."""

import json
import os
import resource
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).absolute().parents[2]
TESTDATA = ROOT / "testdata"
BINARY = ROOT / ("cli/onnxmill" if "TEST_SRCDIR" in os.environ else "bazel-bin/cli/onnxmill")
# A sanitizer takes memory of its own.
IS_SANITIZED = "ONNXMILL_TEST_SANITIZED" in os.environ


def run(
    *arguments: object, status: int | None = 0, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Asserts the exit status, unless that is None. `options` go to `subprocess.run`."""
    command = [str(BINARY), *map(str, arguments)]
    result = subprocess.run(
        command, capture_output=True, text=True, errors="replace", check=False, **options
    )
    assert status in (None, result.returncode), (
        f"status {result.returncode}: {command}\n{result.stderr}"
    )
    return result


def report(*arguments: object) -> Any:
    """What a command that succeeds prints under --json."""
    return json.loads(run(*arguments, "--json").stdout)


def full_disk(largest_file: int) -> dict[str, Any]:
    """Options for `run` under which writing a file past that size fails."""
    limit = (largest_file, largest_file)
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)}
