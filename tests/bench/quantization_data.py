"""Real text, pictures and speech as model inputs, in a part for calibration and a part for judging.

The text is prose from the documentation that Debian's perl and base-files packages install; the
pictures are crops of scikit-image's samples; the speech is from Debian's pocketsphinx-testdata. The
two parts share no document, no picture and no recording.
"""

import json
import re
import wave
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np

from tests.bench import speech
from tests.bench.harness import Arrays
from tools import models

Part = Literal["calibration", "judging"]

_DOCUMENTS: dict[Part, tuple[str, ...]] = {
    "calibration": (
        "perl/*/Test/Tutorial.pod",
        "perl/*/Locale/Maketext/TPJ13.pod",
        "common-licenses/GFDL-1.3",
    ),
    "judging": (
        "perl/*/Memoize.pm",
        "perl/*/CPAN.pm",
        "perl/*/Text/Balanced.pm",
        "perl/*/ExtUtils/MakeMaker.pm",
        "perl/*/File/Temp.pm",
        "perl/*/JSON/PP.pm",
        "perl/*/Unicode/UCD.pm",
        "perl/*/pod/perldiag.pod",
        "common-licenses/Apache-2.0",
        "common-licenses/GPL-3",
    ),
}
_PICTURES: dict[Part, tuple[str, ...]] = {
    "calibration": ("astronaut.png", "coffee.png", "camera.png", "grass.png"),
    "judging": ("chelsea.png", "rocket.jpg", "motorcycle_left.png", "coins.png", "brick.png"),
}
_SPEECH = Path("/usr/share/pocketsphinx/test/data")
_RECORDINGS: dict[Part, tuple[str, ...]] = {
    "calibration": ("cards/*.wav", "*.raw"),
    "judging": ("librivox/*.wav",),
}


def _paragraphs(part: Part) -> list[str]:
    found = []
    for pattern in _DOCUMENTS[part]:
        path = min(Path("/usr/share").glob(pattern), default=None)
        if path is None:
            raise FileNotFoundError(f"no /usr/share/{pattern}; install Debian's perl package")
        for block in re.split(r"\n\s*\n", path.read_text(errors="replace")):
            text = " ".join(re.sub(r"[A-Z]<([^<>]*)>", r"\1", block).split())
            if len(text) > 200 and sum(c.isalpha() or c in " ,." for c in text) > 0.97 * len(text):
                found.append(text)
    return [found[i] for i in np.random.default_rng(0).permutation(len(found))]


def _text(name: str, part: Part, count: int, length: int) -> Iterator[Arrays]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(models.path(name).with_name("tokenizer.json")))
    tokenizer.no_padding()
    tokenizer.enable_truncation(length)
    for paragraph in _paragraphs(part)[:count]:
        ids = np.array([tokenizer.encode(paragraph).ids], np.int64)
        feeds = models.feeds(name, 1, ids.shape[1]) | {"input_ids": ids}
        if "token_type_ids" in feeds:
            feeds["token_type_ids"] = np.zeros_like(ids)
        yield feeds


def _crops(name: str, part: Part, count: int) -> Iterator[Arrays]:
    import skimage
    from PIL import Image

    settings = json.loads(models.path(name).with_name("preprocessor_config.json").read_text())
    random = np.random.default_rng(0)
    for index in range(count):
        file = _PICTURES[part][index % len(_PICTURES[part])]
        picture = Image.open(Path(skimage.__file__).with_name("data") / file).convert("RGB")
        side = int(min(picture.size) * random.uniform(0.6, 1))
        left, top = (int(random.integers(0, size - side + 1)) for size in picture.size)
        pixels = np.asarray(picture.resize((224, 224), box=(left, top, left + side, top + side)))
        scaled = (pixels / 255 - settings["image_mean"]) / settings["image_std"]
        yield {"pixel_values": np.ascontiguousarray(scaled.transpose(2, 0, 1)[None], np.float32)}


def _sound(path: Path) -> Any:
    if path.suffix == ".raw":
        return np.fromfile(path, "<i2")
    with wave.open(str(path)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), "<i2")


def recordings(part: Part) -> list[Any]:
    """A few seconds each, at 16 kHz."""
    if not _SPEECH.exists():
        raise FileNotFoundError(f"no {_SPEECH}; install Debian's pocketsphinx-testdata package")
    paths = [path for pattern in _RECORDINGS[part] for path in sorted(_SPEECH.glob(pattern))]
    return [_sound(it).astype(np.float32) / 2**15 for it in paths]


def samples(name: str, part: Part, count: int, length: int = 64) -> list[Arrays]:
    """Batches of one, without padding."""
    if name in speech.MODELS:
        return [speech.MODELS[name].feeds(it) for it in recordings(part)[:count]]
    is_text = models.path(name).with_name("tokenizer.json").exists()
    return list(_text(name, part, count, length) if is_text else _crops(name, part, count))


def write(folder: Path, feeds: list[Arrays]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for index, each in enumerate(feeds):
        np.savez(folder / f"{index:04}.npz", allow_pickle=False, **each)
    return folder
