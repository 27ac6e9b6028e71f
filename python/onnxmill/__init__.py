"""Optimizes and converts ONNX models of any size. The manual is docs/library.md.

The names in `__all__` keep working in later releases. The modules beside this one are private.
"""

from ._errors import Error, InternalError, IoError, ModelError, UsageError, VerificationError
from ._graph import Graph
from ._jobs import convert, diff, inspect, optimize, profile, train_artifacts, verify
from ._model import Model, create, load
from ._native import version as _version
from ._nodes import Node, Size, Value
from ._passes import Operand, Pass, Patch, Pattern
from ._recording import record
from ._reports import Report, Verification
from ._tensor import Tensor

__version__ = _version

__all__ = [
    "Error",
    "Graph",
    "InternalError",
    "IoError",
    "Model",
    "ModelError",
    "Node",
    "Operand",
    "Pass",
    "Patch",
    "Pattern",
    "Report",
    "Size",
    "Tensor",
    "UsageError",
    "Value",
    "Verification",
    "VerificationError",
    "convert",
    "create",
    "diff",
    "inspect",
    "load",
    "optimize",
    "profile",
    "record",
    "train_artifacts",
    "verify",
]
