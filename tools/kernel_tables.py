"""Writes what each supported release of ONNX Runtime can run, as the tables of targets/ort/tables.

    python -m tools.kernel_tables

It needs pip, a C compiler, binutils and the newest onnx, but no GPU. Each release is downloaded
into a temporary folder and asked for its kernels in a process of its own.
"""

import collections
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import onnx

# The first of each minor version, oldest first.
RELEASES = [
    "1.24.1", "1.25.0", "1.26.0", "1.27.0", "1.28.0", "1.29.0", "1.30.0", "1.31.0", "1.32.0",
]  # fmt: skip
PROVIDERS = {
    "cpu": ("onnxruntime", "CPUExecutionProvider"),
    "cuda": ("onnxruntime-gpu", "CUDAExecutionProvider"),
}
_TABLES = Path(__file__).parent.parent / "targets/ort/tables"
_OPEN_ENDED = 2**31 - 1
_TYPES = [it.lower() for it in onnx.TensorProto.DataType.keys()]  # noqa: SIM118

# The element types that each type variable may have, by an operator's name and version.
Kernels = dict[tuple[str, int], dict[str, set[str]]]


def _loads(opset: int, ir_version: int) -> bool:
    import onnxruntime

    header = f'<ir_version: {ir_version}, opset_import: ["" : {opset}]>'
    model = onnx.parser.parse_model(header + "g (float[1] x) => (float[1] y) { y = Neg(x) }")
    try:
        onnxruntime.InferenceSession(model.SerializeToString())
    except Exception:
        return False
    return True


def _parts(schema: Any) -> list[str]:
    """What a node may have: its attributes by name, and its operands as "input 3"."""
    inputs = [f"input {index}" for index in range(len(schema.inputs))]
    outputs = [f"output {index}" for index in range(len(schema.outputs))]
    return [*schema.attributes, *inputs, *outputs]


def describe_installed_runtime(provider: str) -> None:
    import onnxruntime
    from onnxruntime.capi import _pybind_state as runtime

    onnxruntime.set_default_logger_severity(4)
    kernels = [
        (it.domain, it.op_name, *it.version_range, it.type_constraints)
        for it in runtime.get_all_opkernel_def()
        if it.provider == provider
    ]
    opset = next(it for it in itertools.count(20) if not _loads(it + 1, 9))
    ir_version = next(it for it in itertools.count(9) if not _loads(20, it + 1))
    schemas = [
        (_qualified(it.domain, it.name), it.since_version, _parts(it))
        for it in runtime.get_all_operator_schema()
    ]
    limits = {"opset": opset, "ir_version": ir_version}
    json.dump({"kernels": kernels, "schemas": schemas, **limits}, sys.stdout)


def _output(*command: str | Path, **environment: str) -> str:
    return subprocess.check_output(command, env=os.environ | environment, text=True)


def _stand_in_for_cuda(folder: Path) -> None:
    """Listing the kernels makes the GPU providers load NVIDIA's libraries, but needs none of their
    work. So each is replaced by one whose functions do nothing."""
    providers = sorted(folder.glob("onnxruntime/capi/libonnxruntime_providers_*.so"))
    needed = re.findall(r"\[(lib(?:cu|nv)[^\]]+)\]", _output("readelf", "-d", *providers))
    undefined = _output("nm", "-Du", *providers)
    symbols = set(re.findall(r"U (?!Provider_)(\w+)@?(\S*)", undefined))
    for library in set(needed):
        names = {name for name, owner in symbols if owner in (library, "")}
        source = folder / "empty.c"
        source.write_text("".join(f"long {name}(void) {{ return 0; }}\n" for name in names))
        flags = ["-shared", "-fPIC", f"-Wl,-soname,{library}", "-Wl,--default-symver"]
        _output("cc", *flags, source, "-o", folder / library)


def _ask(package: str, release: str, provider: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-cache-dir", "--no-deps"]
        _output(*pip, "--no-compile", "--target", folder, f"{package}=={release}")
        if provider == "CUDAExecutionProvider":
            _stand_in_for_cuda(Path(folder))
        return _output(
            *(sys.executable, __file__, provider),
            PYTHONPATH=folder,
            LD_LIBRARY_PATH=folder,
            ORT_DISABLE_TELEMETRY="1",
        )


def _versions() -> dict[str, list[int]]:
    versions = collections.defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        versions[_qualified(schema.domain, schema.name)].append(schema.since_version)
    return versions


def _qualified(domain: str, name: str) -> str:
    return f"{domain}.{name}" if domain else name


def by_version(listed: list[tuple[str, str, int, int, dict[str, list[str]]]]) -> Kernels:
    versions = _versions()
    kernels: Kernels = {}
    for domain, op_type, first, last, constraints in listed:
        name = _qualified(domain, op_type)
        # A kernel without a last version serves only the version that it was written for.
        later = [it for it in versions.get(name, []) if first < it <= last < _OPEN_ENDED]
        for version in [first, *later]:
            variables = kernels.setdefault((name, version), {})
            for variable, types in constraints.items():
                elements = {it[7:-1] for it in types if it.startswith("tensor(")}
                variables.setdefault(variable, set()).update(elements)
    return kernels


def _spell(variables: dict[str, set[str]]) -> str:
    return " ".join(
        f"{name}={','.join(it for it in _TYPES if it in types)}"
        for name, types in sorted(variables.items())
    )


def rows(releases: dict[int, Kernels]) -> Iterator[str]:
    """One for each run of releases, and of an operator's versions, in which nothing changes."""
    known = _versions()
    keys = sorted({key for kernels in releases.values() for key in kernels})
    for name, group in itertools.groupby(keys, lambda key: key[0]):
        versions = sorted({*known.get(name, []), *(version for _, version in group)})
        histories = {
            version: [
                _spell(kernels[name, version]) if (name, version) in kernels else None
                for kernels in releases.values()
            ]
            for version in versions
        }
        for history, alike in itertools.groupby(versions, histories.__getitem__):
            span = list(alike)
            for types, run in itertools.groupby(
                zip(history, releases, strict=True), lambda it: it[0]
            ):
                minors = [minor for _, minor in run]
                if types is not None:
                    ranges = f"{span[0]}, {span[-1]}, {minors[0]}, {minors[-1]}"
                    yield f'{{"{name}", {ranges}, "{types}"}},\n'


def additions(releases: dict[int, list[tuple[str, int, list[str]]]]) -> Iterator[str]:
    """A row for each part of an operator that the newest release knows, and an older one refuses.
    A release reads a node by the last version that it has of the operator."""
    histories: dict[str, dict[int, dict[int, list[str]]]] = collections.defaultdict(dict)
    for minor, schemas in releases.items():
        for name, version, parts in schemas:
            histories[name].setdefault(minor, {})[version] = parts
    for name, history in sorted(histories.items()):
        for version, parts in sorted(history.get(max(releases), {}).items()):
            older = {
                minor: known[max(it for it in known if it <= version)]
                for minor, known in history.items()
                if min(known) <= version
            }
            for part in sorted(parts):
                if lacking := [minor for minor, known in older.items() if part not in known]:
                    yield f'{{"{name}", {version}, "{part}", {max(lacking) + 1}}},\n'


def write_table(name: str, lines: Iterable[str]) -> None:
    (_TABLES / f"{name}.inc").write_text("// Written by tools/kernel_tables.py.\n" + "".join(lines))


def main() -> None:
    for table, (package, provider) in PROVIDERS.items():
        answers = {
            int(it.split(".")[1]): json.loads(_ask(package, it, provider)) for it in RELEASES
        }
        kernels = {minor: by_version(it["kernels"]) for minor, it in answers.items()}
        assert all(kernels.values()), f"a release lists no kernels of {provider}"
        write_table(table, rows(kernels))
    limits = [f"{{{minor}, {it['opset']}, {it['ir_version']}}},\n" for minor, it in answers.items()]
    write_table("releases", limits)
    write_table("additions", additions({minor: it["schemas"] for minor, it in answers.items()}))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        describe_installed_runtime(sys.argv[1])
    else:
        main()
