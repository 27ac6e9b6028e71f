"""Runs a job beside the calling thread, which stays free to notice Ctrl-C."""

import threading
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, TypeVar

from . import _native, _native_work, _passes
from ._errors import Error
from ._reports import Report
from ._settings import in_keywords, settings

_Result = TypeVar("_Result")


def run(
    command: str, options: Mapping[str, Any], job: Callable[[_native.Call], _Result]
) -> _Result:
    """An interruption, or an exception from the user's code, is raised once the job has ended."""
    flags = dict(options)
    progress = flags.pop("progress", None)
    own_passes = flags.pop("own_passes", None) or []
    raised: list[BaseException] = []
    native_work = _native_work.Work()

    def relay(function: Callable[..., object], *arguments: object) -> bool:
        """Calls the user's code for the job, and tells whether that may go on."""
        try:
            with _native_work.paused(native_work):
                if not raised:
                    function(*arguments)
        except BaseException as error:
            raised.append(error)
            assert native_work.call
            native_work.call.cancel()
        return not raised

    def pause() -> None:
        with _native_work.paused(native_work):
            pass

    with ExitStack() as scope:
        tell = partial(relay, progress) if progress else None
        call = _native.Call(settings(command, flags, scope), tell, pause)
        _passes.register(own_passes, call, relay)
        native_work.call = call
        # The call and its callbacks refer to each other, where the collector can't see it.
        scope.callback(setattr, native_work, "call", None)
        results: list[_Result] = []

        def work() -> None:
            try:
                with _native_work.running(native_work):
                    results.append(job(call))
            except Error as error:
                raised.append(type(error)(in_keywords(str(error))))
            except BaseException as error:
                raised.append(error)

        _run_interruptibly(work, call.cancel)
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
        warnings.warn(in_keywords(_native.printable(message)), stacklevel=3)
    return report
