"""Runs a job beside the calling thread, which stays free to notice Ctrl-C."""

import threading
import warnings
from collections.abc import Callable, Mapping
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
        results: list[_Result] = []

        def work() -> None:
            try:
                results.append(job(calls[0]))
            except BaseException as error:
                raised.append(error)

        _run_interruptibly(work, calls[0].cancel)
    if raised:
        raise raised[0]
    return results[0]


def _run_interruptibly(work: Callable[[], None], cancel: Callable[[], None]) -> None:
    """Only the main thread gets signals, and it can start no thread once Python is exiting."""
    main = threading.main_thread()
    if threading.current_thread() is not main or not main.is_alive():
        return work()
    # Thread.join, once interrupted, may take a running thread for finished.
    done = threading.Event()

    def work_and_tell() -> None:
        work()
        done.set()

    threading.Thread(target=work_and_tell, name="onnxmill").start()
    try:
        done.wait()
    finally:
        cancel()
        done.wait()


def warn_of(report: Report) -> Report:
    """For the public functions, whose caller the warnings are put down to."""
    for message in report.get("warnings", []):
        warnings.warn(message, stacklevel=3)
    return report
