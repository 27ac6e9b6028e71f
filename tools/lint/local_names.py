"""Finds the file-local C++ functions that could take a call from another file of their library.

A library's sources are compiled as one unit (tools/unity.bzl), in which a file sees the anonymous
namespaces of those before it. A type or a constant that is defined twice then fails to compile, but
a function silently becomes an overload. So it must not share its name with a function that another
file of its package defines, or that one calls from a header.

    python tools/lint/local_names.py FILE...
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

_ANONYMOUS = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)
# clang-format starts a declaration at the margin, unless it is in a class.
_FUNCTION = re.compile(
    r"^(?!using )(?:\[\[.*?\]\] )?[\w:](?:[^=({\n]|\([^()\n]*\)>)*?[ *&>](\w+)\(", re.MULTILINE
)
# A name without a qualifier, where it is called, given template arguments or passed on.
_MENTION = re.compile(r"(?<![\w.>:\"])(\w+)[(<,)}]")


def _package(path: Path) -> Path:
    return next(it for it in path.parents if (it / "BUILD").exists())


def find_clashes(paths: list[Path]) -> Iterator[str]:
    texts = {path: path.read_text() for path in paths}
    defined = {path: set(_FUNCTION.findall(text)) for path, text in texts.items()}
    in_headers = {name for path in paths if path.suffix == ".h" for name in defined[path]}
    # By package and name, the sources in which that name means a function.
    users: defaultdict[tuple[Path, str], list[Path]] = defaultdict(list)
    sources = [path for path in paths if path.suffix == ".cc"]
    for path in sources:
        for name in defined[path] | in_headers.intersection(_MENTION.findall(texts[path])):
            users[_package(path), name].append(path)
    for path in sources:
        local = _FUNCTION.findall("".join(_ANONYMOUS.findall(texts[path])))
        for name in sorted(set(local)):
            for other in users[_package(path), name]:
                if other != path:
                    yield f"{path}: rename {name}; in {other} it is another function"


if __name__ == "__main__":
    sys.exit("\n".join(find_clashes([Path(it) for it in sys.argv[1:]])) or None)
