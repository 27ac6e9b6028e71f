"""Records the inputs of the user's own runs as samples."""

import itertools
import os
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ._settings import write_sample
from ._types import Path


@contextmanager
def record(session: Any, folder: Path, *, every: int = 1, limit: int = 128) -> Iterator[None]:
    """Saves what `session.run` is fed into `folder`, for `calibration` or `data`.

    `session` is an `onnxruntime.InferenceSession`, which is as it was afterwards. Of the runs that
    succeed, the first and then one in `every` is saved, up to `limit`: the steps of a generation
    loop are much alike. Samples that the folder holds already stay.
    """
    if every < 1 or limit < 1:
        raise ValueError("every and limit must be at least 1")
    os.makedirs(folder, exist_ok=True)
    paths = (os.path.join(folder, f"{it}.npz") for it in itertools.count())
    free_paths = (it for it in paths if not os.path.lexists(it))
    lock, runs = threading.Lock(), 0
    original, was_patched = session.run, "run" in vars(session)

    def run(output_names: Any, input_feed: Mapping[str, Any], *more: Any, **options: Any) -> Any:
        nonlocal runs
        outputs = original(output_names, input_feed, *more, **options)
        with lock:
            if runs % every == 0 and runs < every * limit:
                write_sample(_as_arrays(input_feed), next(free_paths))
            runs += 1
        return outputs

    session.run = run
    try:
        yield
    finally:
        if was_patched:
            session.run = original
        else:
            del session.run
    if runs == 0:
        warnings.warn("nothing was recorded: only `run` is seen, not I/O binding", stacklevel=3)


def _as_arrays(feed: Mapping[str, Any]) -> dict[str, Any]:
    """A feed may hold ONNX Runtime's own values."""
    return {name: it.numpy() if hasattr(it, "numpy") else it for name, it in feed.items()}
