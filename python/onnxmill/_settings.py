"""Turns keyword arguments into the flags of a command."""

import difflib
import os
import re
import tempfile
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import UsageError

# Python has its own ways to these.
_COMMAND_ONLY = ("json", "share-weights", "variants")
TAKING_SAMPLES = ("calibration", "data")
_QUOTED = r"(?<!\w)'[^']*'|`[^`]*`"
# With its value, as in --verify=off, or the name of its value, as in --data DIR.
_FLAG = r"(?<![^\s(])--([a-z0-9-]+)(?:=([a-z]+))?(?![\w/-]|\.\w)(?: [A-Z]{3,}\b(?!=))?"


def keywords(command: str) -> dict[str, bool]:
    """Each keyword, and whether its flag may be repeated."""
    flags = _native.flags(command)
    return {it.replace("-", "_"): flags[it][2] for it in flags if it not in _COMMAND_ONLY}


def in_keywords(message: str) -> str:
    """Turns "--int8-static needs --calibration" into "`int8_static` needs `calibration`". What is
    quoted, or part of a path, is the user's own text and stays."""
    known = keywords("optimize") | keywords("train-artifacts")

    def respell(match: re.Match[str]) -> str:
        keyword = (match[1] or "").replace("-", "_")
        value = f'="{match[2]}"' if match[2] else ""
        return f"`{keyword}{value}`" if keyword in known else match[0]

    return re.sub(f"{_QUOTED}|{_FLAG}", respell, message)


def settings(command: str, options: Mapping[str, Any], scope: ExitStack) -> list[tuple[str, str]]:
    """Samples that are not files yet are written to a folder that lasts as long as `scope`."""
    known = keywords(command)
    for keyword in options.keys() - known.keys():
        hint = "".join(
            f"; did you mean '{it}'?" for it in difflib.get_close_matches(keyword, known, 1)
        )
        raise TypeError(f"{command.replace('-', '_')}() has no keyword '{keyword}'{hint}")
    pairs = []
    for keyword, value in options.items():
        if value is None or value is False:
            continue
        if keyword in TAKING_SAMPLES and not isinstance(value, str | os.PathLike):
            folder = scope.enter_context(tempfile.TemporaryDirectory(dir=options.get("temp_dir")))
            _write_samples(keyword, value, folder)
            value = folder
        words = _words(keyword, value)
        flag = keyword.replace("_", "-")
        pairs += [(flag, it) for it in (words if known[keyword] else [",".join(words)])]
    return pairs


def _words(keyword: str, value: Any) -> list[str]:
    if isinstance(value, bool | np.bool_):
        return ["true" if value else "false"]
    if isinstance(value, str | bytes | os.PathLike):
        return [os.fsdecode(value)]
    if isinstance(value, re.Pattern):
        return [value.pattern]
    if isinstance(value, Mapping) and keyword == "input_shape":
        shapes = {name: ["?" if it is None else str(it) for it in value[name]] for name in value}
        return [f"{name}:{','.join(shape)}" for name, shape in shapes.items()]
    if isinstance(value, Mapping):
        return [f"{name}={item}" for name, item in value.items()]
    if isinstance(value, Iterable):
        return [word for item in value for word in _words(keyword, item)]
    return [str(value)]


def _write_samples(keyword: str, samples: Any, folder: str) -> None:
    """One at a time, so that a generator's samples need not fit in memory."""
    count = 0
    for count, sample in enumerate([samples] if isinstance(samples, Mapping) else samples, 1):
        if not isinstance(sample, Mapping):
            raise TypeError(f"{keyword}: a sample must map names to arrays, not be {type(sample)}")
        write_sample(sample, os.path.join(folder, f"{count}.npz"))
    if count == 0:
        raise UsageError(f"{keyword}: there are no samples; was the iterator used up before?")


def write_sample(sample: Mapping[str, Any], path: str) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in sample.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, _storable(array))


def _storable(value: Any) -> NDArray[Any]:
    """Objects that are not text give an empty array of objects, which fails only if it is used."""
    try:
        array = np.asarray(value, order="C")
    except ValueError:  # Lists of unequal lengths.
        return np.empty(0, object)
    if not array.dtype.hasobject:
        return array
    for text in (str, bytes):
        if all(isinstance(it, text) for it in array.flat):
            return array.astype(text)
    return np.empty(0, object)
