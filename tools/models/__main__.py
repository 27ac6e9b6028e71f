"""Exports or downloads models into the cache folder, skipping those present, and prints paths."""

import argparse
import sys

from . import ensure
from .catalogue import ENTRIES, select


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="tools/models/python -m tools.models", description=__doc__
    )
    parser.add_argument("words", nargs="*", metavar="NAME|GROUP")
    parser.add_argument("--list", action="store_true", help="show groups and sizes; build nothing")
    arguments = parser.parse_args()
    if not arguments.words and not arguments.list:
        parser.error("name a model or a group, or give --list")
    try:
        entries = select(arguments.words or ENTRIES)
    except LookupError as error:
        parser.error(str(error))

    if arguments.list:
        for entry in entries:
            size = sum(file.stat().st_size for file in entry.folder.glob("model.onnx*"))
            state = f"{size / 2**20:.2f} MiB" if size else "not built"
            print(f"{entry.name:36}{entry.group:10}{state:>12}")
        return 0
    try:
        ensure(*arguments.words)
    except RuntimeError as error:
        print(error, file=sys.stderr)
        return 1
    for entry in entries:
        print(entry.model)
    return 0


if __name__ == "__main__":
    sys.exit(main())
