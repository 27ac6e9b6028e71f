"""Prints the types of the module's keywords, from the table of flags. tools/generate runs it."""

from onnxmill import _native, _settings

_CLASSES = {
    "optimize": "OptimizeOptions",
    "convert": "ConvertOptions",
    "verify": "ComparisonOptions",
    "inspect": "InspectOptions",
    "diff": "DiffOptions",
    "profile": "ProfileOptions",
    "train-artifacts": "TrainingOptions",
}
# By the name that --help gives the value. Any other is a string.
_TYPES = {
    "": "bool",
    "N": "int",
    **dict.fromkeys(("C", "D", "E", "SHARE"), "float"),
    **dict.fromkeys(("DIR", "FILE", "LIB", "PATH"), "Path"),
    **dict.fromkeys(("LIST", "OPS"), "Strings"),
    **dict.fromkeys(("NAME=DIM", "NAME=SIZE"), "Dims"),
    "NAME:DIMS": "Shapes",
    "OLD=NEW": "Renames",
    "PLAN": "ByteSize | Path",
    "SIZE": "ByteSize",
}
_HEAD = '''"""The keyword arguments: the command's flags, with underscores.

None and False mean the default. tools/generate writes this file.
"""

from typing import Literal, TypedDict

from ._types import (
    ByteSize,
    Dims,
    OwnPasses,
    Path,
    Paths,
    Progress,
    Renames,
    Samples,
    Shapes,
    Strings,
)'''


def _type(keyword: str, value_name: str, choices: list[str], repeatable: bool) -> str:
    if keyword in _settings.TAKING_SAMPLES:
        return "Samples"
    if choices:
        literal = ", ".join(it if it.isdigit() else f'"{it}"' for it in choices)
        return f"{'bool | ' * ('off' in choices)}Literal[{literal}]"
    single = _TYPES.get(value_name, "str")
    return {"str": "Strings", "Path": "Paths"}.get(single, single) if repeatable else single


def source() -> str:
    lines = [_HEAD]
    for command, name in _CLASSES.items():
        flags = _native.flags(command)
        types = {it: _type(it, *flags[it.replace("_", "-")]) for it in _settings.keywords(command)}
        types["progress"] = "Progress"
        if "passes" in types:
            types["own_passes"] = "OwnPasses"
        lines += ["", "", f"class {name}(TypedDict, total=False):"]
        lines += [f"    {keyword}: {types[keyword]} | None" for keyword in sorted(types)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(source(), end="")
