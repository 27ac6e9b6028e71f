"""The commands, as functions. Each leaves its input as it is."""

import os
from collections.abc import Mapping
from typing import Any, Unpack

from . import _call
from ._model import Model, SavedFile, Source, as_input
from ._options import (
    ComparisonOptions,
    ConvertOptions,
    DiffOptions,
    InspectOptions,
    OptimizeOptions,
    ProfileOptions,
    TrainingOptions,
)
from ._reports import Comparison, Report, Verification
from ._types import Path


def optimize(src: Source, dst: Path | None = None, **options: Unpack[OptimizeOptions]) -> Model:
    """Simplifies and fuses, lowers the precision if asked, and saves as `dst` if that is given.

    `src` is a path, serialized bytes, an `onnx.ModelProto` or a `Model`. The keywords are the flags
    of `onnxmill optimize --help`, such as `fp16=True`, `target="ort-cpu"` or `verify=True`.
    `calibration` and `data` also take any iterable of dicts from input names to arrays.
    `progress(activity, done, total)` is called from other threads. `own_passes` takes a list of
    `Pass` and `Pattern`.
    """
    model = _transform("optimize", src, dst, options)
    _call.warn_of(model.report)
    return model


def convert(src: Source, dst: Path | None = None, **options: Unpack[ConvertOptions]) -> Model:
    """Like `optimize`, but changes only what is asked: layout, opset, precision, format."""
    model = _transform("convert", src, dst, options)
    _call.warn_of(model.report)
    return model


def verify(a: Source, b: Source, **options: Unpack[ComparisonOptions]) -> Verification:
    """Runs both models and judges `b` by `a`. The result is true only for a match.

    Two folders are compared model by model.
    """
    first, second = (as_input(it, options.get("temp_dir")) for it in (a, b))
    return Verification(*_call.run("verify", options, lambda call: call.verify(first, second)))


def diff(a: Source, b: Source, **options: Unpack[DiffOptions]) -> Report:
    """How `b` differs from `a`, without running either. `report["same"]` is the verdict."""
    first, second = (as_input(it, options.get("temp_dir")) for it in (a, b))
    return Comparison(*_call.run("diff", options, lambda call: call.diff(first, second)))


def profile(
    src: Source, other: "Source | None" = None, **options: Unpack[ProfileOptions]
) -> Report:
    """Where a model spends its time in ONNX Runtime, with `other` beside it if that is given."""
    models = [as_input(it, options.get("temp_dir")) for it in (src, other) if it is not None]
    return Report(*_call.run("profile", options, lambda call: call.profile(models)))


def inspect(src: Source, **options: Unpack[InspectOptions]) -> Report:
    """The interface, the operators and where the bytes are; or what a checkpoint holds."""
    model = as_input(src, options.get("temp_dir"))
    return _call.warn_of(Report(*_call.run("inspect", options, lambda call: call.inspect(model))))


def train_artifacts(src: Source, dst: Path, **options: Unpack[TrainingOptions]) -> Report:
    """Writes the files for ONNX Runtime's on-device training into the folder `dst`.

    `requires_grad` and `loss` are required.
    """
    model = as_input(src, options.get("temp_dir"))
    dst = os.fspath(dst)
    printed = _call.run("train-artifacts", options, lambda call: call.train_artifacts(model, dst))
    return _call.warn_of(Report(*printed))


def _transform(command: str, src: Source, dst: Path | None, options: Mapping[str, Any]) -> Model:
    model = as_input(src, options.get("temp_dir"))
    dst = None if dst is None else os.fspath(dst)
    result, printed = _call.run(
        command, options, lambda call: call.transform(command == "optimize", model, dst)
    )
    report = Report(*printed)
    return Model(result, report, SavedFile.at(dst) if dst and not report["dry_run"] else None)
