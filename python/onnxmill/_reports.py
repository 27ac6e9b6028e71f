"""What the jobs return."""

import json
from collections.abc import Iterator, Mapping
from typing import Any


class Report(Mapping[str, Any]):
    """The keys that the command prints under `--json`. `str()` gives what it prints without."""

    def __init__(self, text: str, as_json: str) -> None:
        self._text = text
        self._fields: dict[str, Any] = json.loads(as_json)

    def __getitem__(self, key: str) -> Any:
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __str__(self) -> str:
        return self._text

    __repr__ = __str__


class Comparison(Report):
    """It has no truth value, which could be read either way."""

    def __bool__(self) -> bool:
        raise TypeError('ask for its ["same"]')


class Verification(Report):
    """True only if the models match: a mismatch and "could not be compared" are both false."""

    def __bool__(self) -> bool:
        return bool(self["verdict"] == "match")
