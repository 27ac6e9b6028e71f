"""Builds the tarball: python3 -m tools.package [FOLDER]"""

import argparse
from pathlib import Path

from .archives import write_tarball
from .backend import built, environments

parser = argparse.ArgumentParser(description="Builds the tarball, for machines without Python.")
parser.add_argument("folder", nargs="?", type=Path, default=Path("out"))
folder = parser.parse_args().folder
folder.mkdir(parents=True, exist_ok=True)
with built(["//cli:onnxmill"], {}) as binaries:
    print(write_tarball(binaries / "cli/onnxmill", environments(), folder))
