"""Tracks the threads that run C++ code without the GIL, since Python's fork and exit ignore them.

A child that is forked meanwhile would inherit their locks, held for ever. So a fork waits until
each job is paused, which it is whenever it has called back into Python.

A daemon thread that asks for the GIL while Python shuts down aborts the process. So the exit first
cancels such jobs and waits for them to clean up.
"""

import atexit
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from . import _native

# A job that is still in its `progress` after this long may be waiting for the thread that exits.
_SECONDS_FOR_PROGRESS_AT_EXIT = 2


@dataclass(eq=False)
class Work:
    """One call of `_native`. Without `call` it is brief, and is neither paused nor cancelled."""

    call: _native.Call | None = None
    threads_in_python: int = 0


_changed = threading.Condition()
_running: set[Work] = set()
_pending_forks = 0
_exiting_thread: int | None = None


@contextmanager
def running(work: Work | None = None) -> Iterator[None]:
    """Surrounds each call that releases the GIL. Once Python exits, it ends other threads."""
    work = work or Work()
    try:
        with _changed:
            _changed.wait_for(lambda: not _pending_forks)
            _end_thread_if_exiting()
            _running.add(work)
        yield
    finally:
        with _changed:
            _running.discard(work)
            _changed.notify_all()
        _end_thread_if_exiting()


@contextmanager
def paused(work: Work) -> Iterator[None]:
    """Surrounds a job's calls into Python, which don't return while a fork is pending."""
    with _changed:
        work.threads_in_python += 1
        _changed.notify_all()
    try:
        yield
    finally:
        with _changed:
            _changed.wait_for(lambda: not _pending_forks)
            work.threads_in_python -= 1


def _end_thread_if_exiting() -> None:
    if _exiting_thread not in (None, threading.get_ident()):
        raise SystemExit


def _all_are_paused() -> bool:
    return all(it.threads_in_python for it in _running)


def _calls() -> list[_native.Call]:
    return [it.call for it in _running if it.call]


def _before_fork() -> None:
    global _pending_forks
    with _changed:
        _pending_forks += 1
        for call in _calls():
            call.request_pause(True)
        _changed.wait_for(_all_are_paused)


def _after_fork_in_parent() -> None:
    global _pending_forks
    with _changed:
        _pending_forks -= 1
        for call in _calls():
            call.request_pause(_pending_forks > 0)
        _changed.notify_all()


def _after_fork_in_child() -> None:
    global _changed, _pending_forks, _exiting_thread
    _changed, _pending_forks, _exiting_thread = threading.Condition(), 0, None
    _running.clear()


def _before_exit() -> None:
    """Python has already waited for the threads that are no daemons."""
    global _exiting_thread
    with _changed:
        _exiting_thread = threading.get_ident()
        for call in _calls():
            call.cancel()
        while not _changed.wait_for(lambda: not _running, _SECONDS_FOR_PROGRESS_AT_EXIT):
            if _all_are_paused():
                break


os.register_at_fork(
    before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child
)
atexit.register(_before_exit)
