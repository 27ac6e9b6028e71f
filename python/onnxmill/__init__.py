"""Optimizes and converts ONNX models of any size. The manual is docs/library.md.

The names in `__all__` keep working in later releases. The modules beside this one are private.
"""

from ._errors import Error, InternalError, IoError, ModelError, UsageError, VerificationError
from ._jobs import convert, inspect, optimize, train_artifacts, verify
from ._model import Model, load
from ._native import version as _version
from ._recording import record
from ._reports import Report, Verification

__version__ = _version

__all__ = [
    "Error",
    "InternalError",
    "IoError",
    "Model",
    "ModelError",
    "Report",
    "UsageError",
    "Verification",
    "VerificationError",
    "convert",
    "inspect",
    "load",
    "optimize",
    "record",
    "train_artifacts",
    "verify",
]
