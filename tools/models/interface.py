"""What a model's inputs mean, and valid values for them. Needs only numpy."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]
Padding = Literal["none", "left", "right"]
Kind = Literal[
    "tokens",
    "mask",
    "pixel_mask",
    "segments",
    "positions",
    "normal",
    "use_cache",
    "lengths",
    "voice",
    "style",
    "ones",
]

_FILE = "inputs.json"
# Lower ids are special tokens in most vocabularies.
_FIRST_TOKEN = 3


@dataclass(frozen=True)
class Input:
    """A dimension is a number or one of the symbols that `Interface.feeds` defines."""

    name: str
    kind: Kind
    shape: list[int | str]


@dataclass(frozen=True)
class Interface:
    inputs: list[Input]
    vocabulary: int = 0
    pad_token: int = 0

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(asdict(self)) + "\n")

    @staticmethod
    def load(folder: Path) -> "Interface":
        fields = json.loads((folder / _FILE).read_text())
        return Interface([Input(**each) for each in fields.pop("inputs")], **fields)

    def feeds(
        self, batch: int, length: int, padding: Padding = "none", past: int = 0, seed: int = 0
    ) -> dict[str, Array]:
        """Seeded inputs for `length` new tokens after `past` cached ones.

        Models without a cache ignore `past`, and those without a mask ignore `padding`.
        """
        if padding not in ("none", "left", "right"):
            raise ValueError(f"padding is 'none', 'left' or 'right', not {padding!r}")
        if not any("past" in each.shape for each in self.inputs):
            past = 0
        # The two sides of an encoder-decoder differ in length, so that mixing them up shows.
        sizes = {
            "batch": batch,
            "sequence": length,
            "past": past,
            "total": past + length,
            "source": past + length + 2,
            "target": length // 2 + 1,
            # Sound and pictures of which a model makes `length` frames, or rows of features.
            "samples": 320 * length + 80,
            "height": 32 * length,
            "width": 32 * (length + 2),
            # Latent pictures, which a UNet halves and doubles.
            "rows": 2 * length,
            "columns": 2 * (length + 2),
        }
        masked = any(e.kind == "mask" and e.shape[-1] != "source" for e in self.inputs)
        mask = _mask(batch, past + length, padding if masked else "none")
        random = np.random.default_rng(seed)

        def make(each: Input) -> Array:
            shape = [sizes[d] if isinstance(d, str) else d for d in each.shape]
            match each.kind:
                case "tokens":
                    tokens = random.integers(_FIRST_TOKEN, self.vocabulary, shape)
                    if each.shape[-1] == "sequence":
                        tokens[mask[:, past:] == 0] = self.pad_token
                    return tokens
                case "mask":
                    return _mask(batch, shape[-1], padding)
                case "pixel_mask":
                    return _mask(batch, shape[2], padding)[:, None].repeat(shape[1], axis=1)
                case "segments":
                    return mask * (np.arange(length) > length // 2)
                case "positions" if len(shape) == 1:
                    return np.arange(past, past + length)
                case "positions":
                    return np.ascontiguousarray(np.maximum(mask.cumsum(1) - 1, 0)[:, past:])
                case "normal":
                    return random.standard_normal(shape, dtype=np.float32)
                case "use_cache":
                    return np.array([past > 0])
                case "lengths":
                    return np.full(batch, length)
                case "voice":
                    # Noise, speed, duration noise: without noise, the audio repeats exactly.
                    return np.array([0, 1, 0], np.float32)
                case "style":
                    # Stands in for one of Kokoro's voices.
                    return random.normal(0, 0.05, shape).astype(np.float32)
                case "ones":
                    return np.ones(shape, np.float32)

        return {each.name: make(each) for each in self.inputs}


def _mask(batch: int, length: int, padding: Padding) -> Array:
    """Padding grows by row, up to half of the last; the first of several rows has none."""
    if padding == "none":
        return np.ones((batch, length), np.int64)
    padded = np.linspace(length // 2, 0, batch)[::-1].astype(np.int64)
    index = np.arange(length) if padding == "left" else np.arange(length)[::-1]
    return (index >= padded[:, None]).astype(np.int64)
