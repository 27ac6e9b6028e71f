"""Runs a job beside the calling thread, which stays free to notice Ctrl-C."""

import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, TypeVar

from . import _native
from ._reports import Report
from ._settings import settings

_Result = TypeVar("_Result")


def run(
    command: str, options: Mapping[str, Any], job: Callable[[_native.Call], _Result]
) -> _Result:
    """An interruption, or an exception from `progress`, is raised once the job has cleaned up."""
    flags = dict(options)
    progress = flags.pop("progress", None)
    raised: list[BaseException] = []
    calls: list[_native.Call] = []

    def relay(activity: str, done: int, total: int) -> None:
        try:
            if not raised:
                progress(activity, done, total)
        except BaseException as error:
            raised.append(error)
            calls[0].cancel()

    with ExitStack() as scope:
        calls.append(_native.Call(settings(command, flags, scope), relay if progress else None))
        # The call and `relay` refer to each other, where the collector can't see it.
        scope.callback(calls.clear)
        worker = scope.enter_context(ThreadPoolExecutor(1, "onnxmill"))
        scope.callback(calls[0].cancel)
        future = worker.submit(job, calls[0])
        future.exception()
    if raised:
        raise raised[0]
    return future.result()


def warn_of(report: Report) -> Report:
    """For the public functions, whose caller the warnings are put down to."""
    for message in report.get("warnings", []):
        warnings.warn(message, stacklevel=3)
    return report
