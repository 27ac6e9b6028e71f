"""Builds the named models in one process, so that torch is imported once.

It must run under the transformers release that they name; `tools.models.ensure` sees to that.
"""

import fcntl
import shutil
import sys
import time
import traceback
import warnings
from pathlib import Path

from . import download
from .catalogue import ENTRIES, Entry


def _make(entry: Entry, folder: Path) -> None:
    # Imported late: torch takes seconds, and Optimum exists only beside transformers 4.
    if entry.method == "download":
        download.model(entry, folder)
    elif entry.method == "unshare":
        from .unshare import unshare

        source = ENTRIES[entry.family]
        build(source)
        unshare(source.folder, folder)
    elif entry.method == "optimum":
        from .optimum_export import export_with_optimum

        export_with_optimum(entry, folder)
    else:
        from .export import export

        export(entry, folder)
    download.companions(entry, folder)


def build(entry: Entry) -> None:
    """Makes the entry's folder unless it exists. Safe against concurrent and killed builds."""
    work = entry.folder.parent / ".work"
    work.mkdir(parents=True, exist_ok=True)
    with (work / f"{entry.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if entry.model.exists():
            return
        start = time.monotonic()
        folder = work / entry.name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            _make(entry, folder)
            shutil.rmtree(entry.folder, ignore_errors=True)
            folder.rename(entry.folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        print(f"built {entry.name} in {time.monotonic() - start:.0f} s", file=sys.stderr)


def main() -> int:
    # Tracing warns at every Python branch; the check after each export is what counts.
    warnings.simplefilter("ignore")
    status = 0
    for name in sys.argv[1:]:
        try:
            build(ENTRIES[name])
        except Exception:  # One broken exporter must not cost the rest of the batch.
            print(f"{traceback.format_exc()}failed to build {name}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
