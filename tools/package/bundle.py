"""Makes binaries independent of the build environment, by copying their libraries beside them."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

# Opened at run time, so no binary lists it.
_RUNTIME = "libonnxruntime-onnxmill.so.1"
# In a line of nm: mangled names, and the few plain ones of libstdc++.
_CPP_SYMBOL = re.compile(r"(?m) ((?:_Z|__cxa_|__gxx_|__dynamic_cast|__once_proxy)\w*)(?:@.*)?$")
# Compiled into the binaries.
_HEADER_PACKAGES = ("cli11", "eigen", "flatbuffers", "nlohmann_json")
# The notices of these hold only their exception to this licence.
_UNDER_THE_GPL = ("libgcc", "libstdcxx")
_GPL = Path(__file__).parents[2] / "third_party/licenses/GPL-3.0.txt"


@dataclass(frozen=True)
class Environments:
    """The folders that tools/environment prints."""

    tools: Path
    libraries: Path
    onnx: Path


def _own_name(library: str) -> str:
    """A process loads one library of each name, and may hold an older one of the usual name."""
    stem, _, version = library.partition(".so")
    return f"{stem}-onnxmill.so{version}"


class Bundle:
    """Fills `folder` with lib/, licenses/ and the binaries, each at the place that is its key."""

    def __init__(self, folder: Path, binaries: dict[str, Path], environments: Environments) -> None:
        self._folder = folder
        self._prefix = environments.libraries
        self._patchelf = environments.tools / "bin/patchelf"
        self._libraries: set[str] = set()
        self._copies: list[Path] = []
        self._add_shared(environments.onnx / "lib" / _RUNTIME, _RUNTIME)
        for place, binary in binaries.items():
            self._add(binary, place)
            self._remove_run_path_of_worker(folder / place)
        self._rename_symbols()
        shutil.copytree(environments.onnx / "share/notices", folder / "licenses")
        self._add_notices()

    def _add(self, binary: Path, place: str) -> None:
        copy = self._folder / place
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(binary, copy)
        copy.chmod(0o755)
        self._copies.append(copy)
        renames = []
        for name in self._patch(copy, "--print-needed").split():
            # Any other is part of the C library.
            if (self._prefix / "lib" / name).exists():
                self._add_library(name)
                renames += ["--replace-needed", name, _own_name(name)]
        if renames:
            self._patch(copy, *renames)
        path = f"$ORIGIN/{os.path.relpath(self._folder / 'lib', copy.parent)}"
        # Unlike a run path, this kind comes before LD_LIBRARY_PATH.
        self._patch(copy, "--force-rpath", "--set-rpath", path)

    def _remove_run_path_of_worker(self, binary: Path) -> None:
        """A binary carries the program of runtime/worker, to which the compiler gave a run path
        into the build's environment. The edit keeps that program's size."""
        objcopy = self._prefix / "bin/x86_64-conda-linux-gnu-objcopy"
        with tempfile.TemporaryDirectory() as scratch:
            worker = Path(scratch) / "worker"
            dump = ["--dump-section", f"onnxmill_worker={worker}"]
            subprocess.run([objcopy, *dump, binary, Path(scratch) / "unused"], check=True)
            before = worker.read_bytes()
            self._patch(worker, "--remove-rpath")
            after = worker.read_bytes()
        if len(after) != len(before):
            raise RuntimeError(f"patchelf changed the size of the worker in {binary}")
        binary.write_bytes(binary.read_bytes().replace(before, after))

    def _rename_symbols(self) -> None:
        """The loader shares some C++ symbols across a process, whichever library has them. Two
        releases of libstdc++ or protobuf then use each other's data, and crash."""
        nm = self._prefix / "bin/x86_64-conda-linux-gnu-nm"
        listing = subprocess.check_output([nm, "-D", "--defined-only", *self._copies], text=True)
        names = sorted(set(_CPP_SYMBOL.findall(listing)))
        with tempfile.NamedTemporaryFile("w") as table:
            table.writelines(f"{it} {it}.onnxmill\n" for it in names)
            table.flush()
            for copy in self._copies:
                self._patch(copy, "--rename-dynamic-symbols", table.name)

    def _add_notices(self) -> None:
        """For every conda package that has a part in what was added. Fails if one has no notice."""
        files = {f"lib/{(self._prefix / 'lib' / it).resolve().name}" for it in self._libraries}
        for path in sorted(self._prefix.glob("conda-meta/*.json")):
            record = json.loads(path.read_text())
            if record["name"] not in _HEADER_PACKAGES and files.isdisjoint(record["files"]):
                continue
            into = self._folder / "licenses" / f"{record['name']}-{record['version']}"
            kept = self._prefix / "share/notices" / path.stem
            if kept.is_dir():
                shutil.copytree(kept, into)
            for name in record["files"]:
                if name.startswith("share/licenses/"):
                    into.mkdir(parents=True, exist_ok=True)
                    shutil.copy(self._prefix / name, into)
            if not into.is_dir():
                raise RuntimeError(f"{record['name']} came without a licence notice")
            if record["name"] in _UNDER_THE_GPL:
                shutil.copyfile(_GPL, into / _GPL.name)

    def _add_library(self, name: str) -> None:
        if name not in self._libraries:
            self._libraries.add(name)
            self._add_shared(self._prefix / "lib" / name, _own_name(name))

    def _add_shared(self, library: Path, name: str) -> None:
        self._add(library, f"lib/{name}")
        self._patch(self._folder / "lib" / name, "--set-soname", name)

    def _patch(self, file: Path, *arguments: str) -> str:
        return subprocess.check_output([self._patchelf, *arguments, file], text=True)
