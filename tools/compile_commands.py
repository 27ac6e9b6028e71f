"""Writes compile_commands.json, from which clangd and other editors learn each file's flags.

./bazelw build //cli:onnxmill && python3 tools/compile_commands.py
"""

import json
import re
import subprocess
from pathlib import Path

_ROOT = Path(__file__).absolute().parents[1]
# Clang does not know the first two, and can't read GCC's precompiled headers.
_FOR_GCC = re.compile(r"-fno-canonical-system-headers|--param=.*|-include|.*\.pch\.h")


def _bazel(*arguments: str) -> str:
    return subprocess.check_output([_ROOT / "bazelw", *arguments], cwd=_ROOT, text=True)


def _command_lines(mnemonic: str) -> list[list[str]]:
    found = json.loads(_bazel("aquery", "--output=jsonproto", f'mnemonic("{mnemonic}", //...)'))
    return [action["arguments"] for action in found["actions"]]


def main() -> None:
    # Libraries lie under the output base; the execution root links only those of the last build.
    external = f"{_bazel('info', 'output_base').strip()}/external/"
    # The command that joins a unit names it first, and then its sources.
    joins = [[it for it in line if it.endswith(".cc")] for line in _command_lines("CppJoin")]
    sources_of = {unit: sources for unit, *sources in joins}
    entries = {}
    for line in _command_lines("CppCompile"):
        arguments = [
            external + it.removeprefix("external/") if it.startswith("external/") else it
            for it in line
            if not _FOR_GCC.fullmatch(it)
        ]
        unit = arguments[arguments.index("-c") + 1]
        for file in sources_of.get(unit, [unit]):
            own = [file if it == unit else it for it in arguments]
            entries[file] = {"directory": str(_ROOT), "file": file, "arguments": own}
    (_ROOT / "compile_commands.json").write_text(json.dumps(list(entries.values()), indent=1))


if __name__ == "__main__":
    main()
