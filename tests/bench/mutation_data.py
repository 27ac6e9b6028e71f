"""Real inputs for the trained models of the mutation benchmark. They are few and short, since
every mutant runs on them.
"""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tests.bench import harness, quantization_data, speech
from tests.bench.harness import Arrays
from tools import models


def _spoken(name: str) -> Callable[[], list[Arrays]]:
    """The shortest recording, of three seconds."""
    return lambda: [
        speech.MODELS[name].feeds(min(quantization_data.recordings("judging"), key=len))
    ]


def _detr() -> list[Arrays]:
    """A cat and a cup. The cup is narrower, so it is padded."""
    import skimage
    from PIL import Image

    settings = json.loads(models.path("detr").with_name("preprocessor_config.json").read_text())
    pixels, mask = np.zeros((2, 3, 224, 320), np.float32), np.zeros((2, 224, 320), np.int64)
    for row, (file, width) in enumerate((("chelsea.png", 320), ("coffee.png", 256))):
        picture = Image.open(Path(skimage.__file__).with_name("data") / file).resize((width, 224))
        scaled = (np.asarray(picture) / 255 - settings["image_mean"]) / settings["image_std"]
        pixels[row, :, :, :width], mask[row, :, :width] = scaled.transpose(2, 0, 1), 1
    return [{"pixel_values": pixels, "pixel_mask": mask}]


def _gpt2() -> list[Arrays]:
    """Two prompts, one of them padded on the left, and the next token after their cache."""
    texts = quantization_data.samples("gpt2", "judging", count=2, length=17)
    ids = np.concatenate([it["input_ids"] for it in texts])
    prompt = models.feeds("gpt2", 2, 16, "left") | {"input_ids": ids[:, :16]}
    outputs = harness.evaluate(harness.session(models.path("gpt2"), plain=True), prompt)
    cache = {
        name.replace("present", "past_key_values"): value
        for name, value in outputs.items()
        if name.startswith("present")
    }
    step = models.feeds("gpt2", 2, 1, "left", past=16) | cache | {"input_ids": ids[:, 16:]}
    return [prompt, step]


SAMPLES: dict[str, Callable[[], list[Arrays]]] = {
    **{name: _spoken(name) for name in speech.MODELS},
    "detr": _detr,
    "gpt2": _gpt2,
}
