"""Writes compile_commands.json, from which clangd and other editors learn each file's flags.

./bazelw build //cli:onnxmill && python3 tools/compile_commands.py
"""

import json
import subprocess
from pathlib import Path

_ROOT = Path(__file__).absolute().parents[1]
# Clang does not know the first, and can't read GCC's precompiled headers.
_FOR_GCC = ("-fno-canonical-system-headers", "-include", ".pch.h")


def _bazel(*arguments: str) -> str:
    return subprocess.check_output([_ROOT / "bazelw", *arguments], cwd=_ROOT, text=True)


def main() -> None:
    # Libraries lie under the output base; the execution root links only those of the last build.
    external = f"{_bazel('info', 'output_base').strip()}/external/"
    actions = json.loads(_bazel("aquery", "--output=jsonproto", 'mnemonic("CppCompile", //...)'))
    entries = {}
    for action in actions["actions"]:
        arguments = [
            external + it.removeprefix("external/") if it.startswith("external/") else it
            for it in action["arguments"]
            if not it.endswith(_FOR_GCC)
        ]
        file = arguments[arguments.index("-c") + 1]
        entries[file] = {"directory": str(_ROOT), "file": file, "arguments": arguments}
    (_ROOT / "compile_commands.json").write_text(json.dumps(list(entries.values()), indent=1))


if __name__ == "__main__":
    main()
