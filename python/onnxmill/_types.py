"""The types of keyword arguments."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike

from numpy.typing import ArrayLike

from ._passes import Pass, Pattern

Path = str | PathLike[str]
Paths = Path | Sequence[Path]
ByteSize = int | str
Strings = str | Sequence[str]
Samples = Path | Iterable[Mapping[str, ArrayLike]]
Progress = Callable[[str, int, int], object]
OwnPasses = Sequence[Pass | Pattern]
Dims = Mapping[str, int | str] | Strings
Shapes = Mapping[str, Sequence[int | str | None]] | Strings
Renames = Mapping[str, str] | Strings
