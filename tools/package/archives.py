"""Packs built binaries as a wheel or as a tarball."""

import importlib.metadata
import re
import shutil
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

from .bundle import Bundle, Environments

ROOT = Path(__file__).absolute().parents[2]
# That of the sysroot in third_party/envs/libraries.yml.
_PLATFORM = "manylinux_2_28_x86_64"

# It imports nothing of the package, and so adds only the start of Python to a run.
_LAUNCHER = """#!python
import importlib.util
import os
import signal
import sys

signal.signal(signal.SIGPIPE, signal.SIG_DFL)
package = os.path.dirname(importlib.util.find_spec("onnxmill").origin)
os.execv(os.path.join(package, "bin", "onnxmill"), sys.argv)
"""


def version() -> str:
    return str(re.findall(r'kVersion\[\] = "(.*)"', (ROOT / "api/version.h").read_text())[0])


def metadata() -> str:
    from pyproject_metadata import StandardMetadata

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    project |= {"version": version(), "dynamic": []}
    return str(StandardMetadata.from_pyproject({"project": project}, ROOT).as_rfc822())


def write_dist_info(folder: Path) -> Path:
    info = folder / f"onnxmill-{version()}.dist-info"
    (info / "licenses").mkdir(parents=True)
    shutil.copyfile(ROOT / "LICENSE", info / "licenses/LICENSE")
    (info / "METADATA").write_text(metadata())
    (info / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: onnxmill\nRoot-Is-Purelib: false\nTag: {_tag()}\n"
    )
    return info


def write_wheel(command: Path, module: Path, environments: Environments, into: Path) -> Path:
    """`module` must have been built for the running Python."""
    from wheel.wheelfile import WheelFile

    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch)
        package = top / "onnxmill"
        Bundle(package, {"bin/onnxmill": command, "_native.so": module}, environments)
        _add_nanobind_notice(package / "licenses/nanobind")
        for source in (ROOT / "python/onnxmill").iterdir():
            if source.suffix in (".py", ".pyi", ".typed"):
                shutil.copyfile(source, package / source.name)
        launcher = top / f"onnxmill-{version()}.data/scripts/onnxmill"
        launcher.parent.mkdir(parents=True)
        launcher.write_text(_LAUNCHER)
        launcher.chmod(0o755)
        write_dist_info(top)
        wheel = into / f"onnxmill-{version()}-{_tag()}.whl"
        with WheelFile(wheel, "w") as archive:
            archive.write_files(scratch)
        return wheel


def write_tarball(command: Path, environments: Environments, into: Path) -> Path:
    name = f"onnxmill-{version()}-linux-x86_64"
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch) / name
        Bundle(top, {"bin/onnxmill": command}, environments)
        for document in ("LICENSE", "README.md"):
            shutil.copyfile(ROOT / document, top / document)
        with tarfile.open(into / f"{name}.tar.gz", "w:gz", compresslevel=6) as archive:
            archive.add(top, name)
    return into / f"{name}.tar.gz"


def _tag() -> str:
    """As third_party/nanobind.bzl builds it."""
    if sys.version_info >= (3, 12) and "t" not in sys.abiflags:
        return f"cp312-abi3-{_PLATFORM}"
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    return f"{python}-{python}{sys.abiflags}-{_PLATFORM}"


def _add_nanobind_notice(folder: Path) -> None:
    folder.mkdir()
    for file in importlib.metadata.files("nanobind") or []:
        # robin_map, which nanobind includes, has its notice at the top of its header.
        if file.name in ("LICENSE", "robin_map.h"):
            text = file.read_text()
            (folder / f"{file.stem}.txt").write_text(text.partition("*/")[0])
