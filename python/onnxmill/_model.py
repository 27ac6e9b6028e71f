"""Models in memory, and the ways in which one can be given."""

import os
import tempfile
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

from . import _call, _native, _native_work, _proto
from ._errors import IoError
from ._graph import Graph
from ._nodes import Scope
from ._options import ConvertOptions
from ._reports import Report
from ._types import Path
from ._weights import Weights

if TYPE_CHECKING:
    from onnx import ModelProto

Source: TypeAlias = "Path | bytes | ModelProto | Model"


@dataclass(frozen=True)
class SavedFile:
    """The file that a job wrote, by which its result can pass to another process."""

    path: str
    version: tuple[int, int] | None

    @classmethod
    def at(cls, path: Path) -> "SavedFile":
        try:
            status = os.stat(path)
        except OSError:
            return cls(os.path.abspath(path), None)
        return cls(os.path.abspath(path), (status.st_size, status.st_mtime_ns))

    def load(self) -> _native.Model:
        with _native_work.running():
            model = _native.load(self.path)
        if SavedFile.at(self.path) != self:
            raise IoError(f"{self.path!r} changed after the job that made this model")
        return model


class Model:
    """A graph in memory whose weights stay on disk. `load`, `create` and the jobs make them."""

    _scope: Scope | None = None

    def __init__(
        self, native: _native.Model, report: Report | None = None, saved: SavedFile | None = None
    ) -> None:
        if not isinstance(native, _native.Model):
            raise TypeError("a Model comes from onnxmill.load(), optimize() or convert()")
        self._loaded: _native.Model | None = native
        self._saved = saved
        self._report = report
        self._weights: Weights | None = None

    def __copy__(self) -> "Model":
        return Model(self._open().clone(), self._report, self._file_that_holds_it())

    def __deepcopy__(self, memo: object) -> "Model":
        return self.__copy__()

    def __getstate__(self) -> dict[str, Any]:
        """The file is opened on first use, since an error while unpickling would hang a Pool."""
        if not self._file_that_holds_it():
            raise TypeError(
                "a Model can be pickled only as optimize() or convert() saved it; "
                "give them `dst`, or pass on `model.report`"
            )
        return vars(self) | {"_loaded": None, "_weights": None, "_scope": None}

    def _file_that_holds_it(self) -> SavedFile | None:
        return None if self._weights is not None and self._weights._is_edited else self._saved

    def _open(self) -> _native.Model:
        if self._loaded is None:
            assert self._saved
            self._loaded = self._saved.load()
        return self._loaded

    @property
    def report(self) -> Report:
        """That of the job which made this model."""
        if self._report is None:
            raise AttributeError("a model that was only loaded has no report; try inspect()")
        return self._report

    @property
    def weights(self) -> Weights:
        """A mapping from names to NumPy arrays, which may be assigned to."""
        if self._weights is None:
            self._weights = Weights(self._open().graph())
        return self._weights

    @property
    def graph(self) -> Graph:
        """The main graph, to read and to edit. The next job checks what the edits add up to."""
        if self._scope is None:
            self._scope = Scope(owner=self._open(), on_edit=self.weights._note_edit_of_graph)
        return Graph(self._open().graph(), self._scope)

    def import_domain(self, domain: str, version: int) -> None:
        """Sets the version of a domain other than the standard one, which is otherwise 1."""
        self._open().import_domain(domain, version)
        self.graph._finish_edit(None)

    def save(self, path: Path, **options: Unpack[ConvertOptions]) -> Report:
        """Writes as many files as the model needs, and leaves it as it is. See `convert`."""
        model, path = self._open().clone(), os.fspath(path)
        printed = _call.run("convert", options, lambda call: call.save(model, path))
        return _call.warn_of(Report(*printed))

    def to_proto(self, *, temp_dir: Path | None = None) -> "ModelProto":
        """Reads every weight into an `onnx.ModelProto`, which may exceed 2 GiB."""
        import onnx

        with tempfile.TemporaryDirectory(dir=temp_dir) as folder:
            path = os.path.join(folder, "model.onnx")
            self.save(path, metadata="keep")
            return onnx.load(path)


def create(opset: int) -> Model:
    """A model with an empty graph."""
    return Model(_native.create(opset))


def load(src: Source, *, folder: Path | None = None, temp_dir: Path | None = None) -> Model:
    """Takes a path, serialized bytes, an `onnx.ModelProto` or a `Model`, and leaves it unchanged.

    Bytes or a proto that name data files need their `folder`. The weights of a large proto pass,
    one at a time, into a nameless file in `temp_dir`.
    """
    opened = as_input(src, temp_dir, folder)
    with _native_work.running():
        return Model(opened if isinstance(opened, _native.Model) else _native.load(opened))


def as_input(src: Any, temp_dir: Path | None, folder: Path | None = None) -> Path | _native.Model:
    """A path, or a model that no other thread can change."""
    if isinstance(src, str | os.PathLike):
        return src
    if isinstance(src, Model):
        return src._open().clone()
    folder = "" if folder is None else os.fspath(folder) or "."
    if isinstance(src, bytes | bytearray | memoryview):
        return _load_bytes(bytes(src), folder)
    if getattr(getattr(src, "DESCRIPTOR", None), "name", "") != "ModelProto":
        raise TypeError(f"expected a path, bytes, an onnx.ModelProto or a Model, not {type(src)}")
    if not _proto.is_large(src):
        return _load_bytes(src.SerializeToString(), folder)
    try:
        with tempfile.TemporaryFile(dir=temp_dir) as file:
            _proto.write(src, file)
            file.flush()
            with _native_work.running():
                return _native.load_unnamed(f"/proc/self/fd/{file.fileno()}", folder)
    except OSError as error:
        raise IoError(f"can't put the proto's weights in a file: {error}; try temp_dir") from error


def _load_bytes(data: bytes, folder: Path) -> _native.Model:
    with _native_work.running():
        return _native.load_bytes(data, folder)
