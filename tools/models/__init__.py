"""Real models for end-to-end tests and benchmarks, kept in the user's cache folder.

    from tools import models
    session = onnxruntime.InferenceSession(models.path("gpt2"))
    session.run(None, models.feeds("gpt2", batch=2, length=8, padding="left", past=4))

Importing this needs only numpy; whatever has to be built is built in another process.
"""

import subprocess
import sys
from pathlib import Path

from .catalogue import ENTRIES, select
from .interface import Array, Interface, Padding

__all__ = ["ENTRIES", "Array", "Padding", "ensure", "feeds", "names", "path"]

_PYTHON = Path(__file__).resolve().with_name("python")


def names(*groups: str) -> list[str]:
    """The models of these groups, such as `tiny` or `trained`; all of them by default."""
    return [entry.name for entry in select(groups)] if groups else list(ENTRIES)


def ensure(*words: str) -> None:
    """Builds what is missing of the named models and groups. Much faster than one at a time."""
    missing = [entry for entry in select(words) if not entry.model.exists()]
    for version, flags in ((5, []), (4, ["--tf4"])):
        if batch := [entry.name for entry in missing if entry.transformers == version]:
            command = [str(_PYTHON), *flags, "-m", "tools.models.build", *batch]
            subprocess.run(command, stdout=sys.__stderr__, check=False)
    if failed := [entry.name for entry in missing if not entry.model.exists()]:
        raise RuntimeError(f"could not build {', '.join(failed)}")


def path(name: str) -> Path:
    """The model's `.onnx` file, built first if need be. Treat its folder as read-only."""
    ensure(name)
    return ENTRIES[name].model


def feeds(
    name: str, batch: int, length: int, padding: Padding = "none", past: int = 0, seed: int = 0
) -> dict[str, Array]:
    """Valid seeded inputs, by name. The tiny models take at most 128 positions."""
    return Interface.load(path(name).parent).feeds(batch, length, padding, past, seed)
