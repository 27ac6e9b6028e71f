"""Describes what this build offers, as plain data that a later build must still contain."""

import inspect
import json
import re
import typing
from collections import defaultdict
from pathlib import Path
from typing import Any

import onnxmill

from tests.release.jobs import Job, Outcome, run_command, variable_of
from tests.support.command import ROOT

# Objects whose keys come from the model, or from the names of models.
_MAPS = re.compile(r"\.(operators|fused|opsets|properties)$|^baseline\.models$")
_TYPES = {type(None): "null", bool: "boolean", int: "integer", float: "number", str: "string"}


def flags() -> dict[str, list[str]]:
    """Every spelling that --help lists, by command; the program's own are under ""."""
    listing = run_command("--help").stdout.partition("SUBCOMMANDS:")[2]
    found = {}
    for name in ["", *re.findall(r"(?m)^  (\w[\w-]*)", listing)]:
        text = run_command(*name.split(), "--help").stdout
        options = re.findall(r"(?m)^ {2,12}(?:(-\w), +)?(--[\w-]+)", text)
        found[name] = sorted({it for pair in options for it in pair if it})
    return found


def has_variable(flag: str, folder: Path) -> bool:
    """Sets it to what suits no flag, and looks for the complaint. `folder` holds the inputs."""
    variables = {"ONNXMILL_DUMP_DIR": "."} if flag == "dump-prefix" else {}
    variables[variable_of(flag)] = "junk.onnx/("
    line = "optimize abs.onnxtxt -o out/model.onnx --verify --fp16"
    if flag == "temp-dir":
        line = "zoo abs.onnxtxt"
    return "junk.onnx" in run_command(*line.split(), cwd=folder, **variables).stderr


def passes() -> list[str]:
    """The names that --passes takes for any target."""
    names = set()
    for target in ("onnx", "ort-cpu", "ort-cuda"):
        listed = json.loads(run_command("passes", "--json", "--target", target).stdout)
        names |= {it["name"] for it in listed["passes"] + listed["pipelines"]}
    return sorted(names)


def rules() -> dict[str, list[str]]:
    """The public attributes of each Bazel rule."""
    _, *parts = re.split(r"(?m)^(\w+) = rule\($", (ROOT / "rules/defs.bzl").read_text())
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return {name: re.findall(r'"([a-z]\w*)": attr\.', body) for name, body in pairs}


def python() -> dict[str, list[str]]:
    """For a class, its bases and members. For a function, its parameters and keywords."""
    found = {"onnxmill": [*onnxmill.__all__, "__version__"]}
    for name in onnxmill.__all__:
        item = getattr(onnxmill, name)
        if not inspect.isclass(item):
            found[name] = _parameters(item)
            continue
        members = [it for it in vars(item) if not it.startswith("_")]
        found[name] = [f"is {it.__name__}" for it in item.__mro__[1:-1]] + members
        for member in members:
            if inspect.isfunction(method := getattr(item, member)):
                found[f"{name}.{member}"] = _parameters(method)
    return found


def _parameters(function: Any) -> list[str]:
    words = []
    for position, it in enumerate(inspect.signature(function).parameters.values()):
        if typing.get_origin(it.annotation) is typing.Unpack:
            words += sorted(typing.get_args(it.annotation)[0].__annotations__)
            continue
        words.append(it.name)
        if it.kind is not it.KEYWORD_ONLY:
            words.append(f"{it.name} at {position}")
        if it.default is not it.empty:
            words.append(f"{it.name} is optional")
    return words


class Keys:
    """The types seen at each place of the JSON documents, such as "verify.outputs[].name"."""

    def __init__(self) -> None:
        self._types: dict[str, set[str]] = defaultdict(set)
        self._objects: dict[str, list[set[str]]] = defaultdict(list)

    def add_job(self, job: Job, outcome: Outcome) -> None:
        kind = job.command
        if kind in ("optimize", "convert"):
            kind = "model" if job.suits_python() else "folder"
        elif kind == "inspect" and outcome.printed:
            kind += "-" + outcome.printed["kind"]
        if outcome.printed is not None:
            self._add(kind, outcome.printed)
        for name, document in (("report.json", kind), ("baseline.json", "baseline")):
            if name in outcome.files:
                self._add(document, json.loads(outcome.files[name]))

    def types(self) -> dict[str, list[str]]:
        """A key that some objects lack has the type "absent" too."""
        types = {place: set(it) for place, it in self._types.items()}
        for place, objects in self._objects.items():
            for key in set.union(*objects) - set.intersection(*objects):
                types[f"{place}.{key}"].add("absent")
        return {place: sorted(types[place]) for place in sorted(types)}

    def _add(self, place: str, value: Any) -> None:
        if isinstance(value, dict):
            self._types[place].add("object")
            is_map = _MAPS.search(place)
            if not is_map:
                self._objects[place].append(set(value))
            for key, item in value.items():
                self._add(f"{place}.{'*' if is_map else key}", item)
        elif isinstance(value, list):
            self._types[place].add("array")
            for item in value:
                self._add(f"{place}[]", item)
        else:
            self._types[place].add(_TYPES[type(value)])


def broken_keys(pinned: dict[str, list[str]], found: dict[str, list[str]]) -> list[str]:
    """A key may gain a type only if it was always null, and a number may be whole."""
    broken = []
    for place, types in pinned.items():
        allowed = {*types, "integer"} if "number" in types else set(types)
        if place not in found:
            broken.append(f"{place} is gone")
        elif types != ["null"] and not allowed.issuperset(found[place]):
            broken.append(f"{place} was {types} and is {found[place]}")
    return broken
