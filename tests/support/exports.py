"""The exports in testdata, and inputs for them."""

from pathlib import Path
from typing import Any

import numpy as np

from tests.support import command

TRANSFORMERS = ["albert", "bert", "gpt2", "llama", "vit", "whisper_merged"]


def path(name: str) -> Path:
    return command.TESTDATA / "exports" / f"tiny_{name}.onnx"


def feeds(session: Any, batch: int, length: int, padding: str, past: int) -> dict[str, Any]:
    """For `length` new tokens after `past` cached ones, padded "left", "right" or "none"."""
    rng = np.random.default_rng(0)
    names = [it.name for it in session.get_inputs()]
    past = past if any("past" in name for name in names) else 0
    # A merged decoder takes one token at a time once it has a cache.
    length = 1 if past and "use_cache_branch" in names else length
    mask = np.ones((batch, past + length), np.int64)
    if padding != "none":
        mask[-1, slice(0, 2) if padding == "left" else slice(-2, None)] = 0
    values: dict[str, Any] = {
        "input_ids": rng.integers(3, 96, (batch, length)),
        "attention_mask": mask,
        "token_type_ids": rng.integers(0, 2, (batch, length)),
        "position_ids": np.maximum(mask.cumsum(1) - 1, 0)[:, past:],
        "cache_position": np.arange(past, past + length),
        "use_cache_branch": np.array([past > 0]),
    }
    for it in session.get_inputs():
        rest = [
            size if isinstance(size, int) else past if "past" in size else 20
            for size in it.shape[1:]
        ]
        values.setdefault(it.name, rng.standard_normal([batch, *rest], np.float32))
    return {name: values[name] for name in names}


def fixed_shapes(values: dict[str, Any]) -> list[str]:
    """The flags that give a model the shapes of these inputs."""
    return [f"--input-shape={name}:{','.join(map(str, it.shape))}" for name, it in values.items()]
