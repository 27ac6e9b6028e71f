"""The build backend that pip calls (PEP 517). It builds through Bazel."""

import io
import os
import subprocess
import sysconfig
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from . import archives
from .archives import ROOT
from .bundle import Environments


def environments() -> Environments:
    def find(name: str) -> Path:
        return Path(subprocess.check_output([ROOT / "tools/environment", name], text=True).strip())

    return Environments(find("tools"), find("libraries"), find("onnx"))


@contextmanager
def built(targets: list[str], variables: Mapping[str, str]) -> Iterator[Path]:
    """Yields Bazel's bin folder. Only the shared cache of actions outlasts the build."""
    with tempfile.TemporaryDirectory() as scratch:
        bazel = [str(ROOT / "bazelw"), "--batch", f"--output_base={scratch}/base", "build"]
        flags = [f"--symlink_prefix={scratch}/"]
        subprocess.run(bazel + flags + targets, cwd=ROOT, env=os.environ | variables, check=True)
        yield Path(scratch) / "bin"


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: object = None
) -> str:
    return archives.write_dist_info(Path(metadata_directory)).name


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    import nanobind

    headers = sysconfig.get_path("include")
    if not Path(headers, "Python.h").exists():
        raise SystemExit(f"{headers} lacks Python.h; install this Python's headers (python3-dev)")
    variables = {
        "ONNXMILL_BUILD_NANOBIND": nanobind.__path__[0],
        "ONNXMILL_BUILD_PYTHON_HEADERS": headers,
    }
    with built(["//cli:onnxmill", "//python"], variables) as folder:
        command, module = folder / "cli/onnxmill", folder / "python/onnxmill/_native.so"
        return archives.write_wheel(command, module, environments(), Path(wheel_directory)).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    name = f"onnxmill-{archives.version()}"
    files = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True)
    with tarfile.open(Path(sdist_directory, f"{name}.tar.gz"), "w:gz") as archive:
        for file in files.rstrip("\0").split("\0"):
            archive.add(ROOT / file, f"{name}/{file}")
        metadata = archives.metadata().encode()
        entry = tarfile.TarInfo(f"{name}/PKG-INFO")
        entry.size = len(metadata)
        archive.addfile(entry, io.BytesIO(metadata))
    return f"{name}.tar.gz"
