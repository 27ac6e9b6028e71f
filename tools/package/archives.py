"""Packs built binaries as a wheel or as a tarball."""

import base64
import hashlib
import importlib.metadata
import re
import shutil
import sys
import tarfile
import tempfile
import tomllib
import zipfile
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
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = [
        "Metadata-Version: 2.4",
        f"Name: {project['name']}",
        f"Version: {version()}",
        f"Summary: {project['description']}",
        f"License-Expression: {project['license']}",
        f"Requires-Python: {project['requires-python']}",
        *(f"Requires-Dist: {it}" for it in project["dependencies"]),
        "Description-Content-Type: text/markdown",
    ]
    return "\n".join([*lines, "", (ROOT / project["readme"]).read_text()])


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
        return _zip_with_record(
            top, write_dist_info(top), into / f"onnxmill-{version()}-{_tag()}.whl"
        )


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
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    return f"{python}-{python}{sys.abiflags}-{_PLATFORM}"


def _add_nanobind_notice(folder: Path) -> None:
    folder.mkdir()
    for file in importlib.metadata.files("nanobind") or []:
        # robin_map, which nanobind includes, has its notice at the top of its header.
        if file.name in ("LICENSE", "robin_map.h"):
            text = file.read_text()
            (folder / f"{file.stem}.txt").write_text(text.partition("*/")[0])


def _zip_with_record(top: Path, info: Path, wheel: Path) -> Path:
    record = f"{info.name}/RECORD"
    lines = []
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in sorted(it for it in top.rglob("*") if it.is_file()):
            digest = base64.urlsafe_b64encode(hashlib.sha256(file.read_bytes()).digest())
            name = file.relative_to(top)
            lines.append(f"{name},sha256={digest.decode().rstrip('=')},{file.stat().st_size}\n")
            archive.write(file, name)
        archive.writestr(record, "".join(lines) + f"{record},,\n")
    return wheel
