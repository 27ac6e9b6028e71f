"""Real inputs for the trained models of the mutation benchmark. They are few and short, since
every mutant runs on them.

The speech is a LibriVox reading of Sense and Sensibility, from Debian's pocketsphinx-testdata.
"""

import json
import wave
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tests.bench import harness, quantization_data
from tests.bench.harness import Arrays
from tools import models

_RECORDING = Path(
    "/usr/share/pocketsphinx/test/data/librivox/sense_and_sensibility_01_austen_64kb-0880.wav"
)
_WHISPER_PROMPT = "<|startoftranscript|><|en|><|transcribe|><|notimestamps|>"
_TRANSCRIPT = " He was not an ill-disposed young man."


def _speech() -> Any:
    """Three seconds at 16 kHz."""
    if not _RECORDING.exists():
        raise FileNotFoundError(f"no {_RECORDING}; install Debian's pocketsphinx-testdata package")
    with wave.open(str(_RECORDING)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), "<i2").astype(np.float32) / 2**15


def _wav2vec2() -> list[Arrays]:
    speech = _speech()
    return [{"input_values": ((speech - speech.mean()) / speech.std())[None]}]


def _whisper_encoder() -> list[Arrays]:
    from transformers import WhisperFeatureExtractor

    extractor = WhisperFeatureExtractor.from_pretrained(models.path("whisper-tiny").parent)
    features = extractor(_speech(), sampling_rate=16000, return_tensors="np")
    return [{"input_features": features["input_features"]}]


def _whisper_decoder() -> list[Arrays]:
    from tokenizers import Tokenizer

    file = models.path("whisper-tiny-decoder").with_name("tokenizer.json")
    text = Tokenizer.from_file(str(file)).encode(
        _WHISPER_PROMPT + _TRANSCRIPT, add_special_tokens=False
    )
    (encoded,) = harness.session(models.path("whisper-tiny")).run(None, _whisper_encoder()[0])
    return [{"encoder_hidden_states": encoded, "decoder_input_ids": np.array([text.ids])}]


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
    "wav2vec2": _wav2vec2,
    "whisper-tiny": _whisper_encoder,
    "whisper-tiny-decoder": _whisper_decoder,
    "detr": _detr,
    "gpt2": _gpt2,
}
