"""Files that come from the Hugging Face hub as they are."""

import shutil
from pathlib import Path

from huggingface_hub import hf_hub_download

from .catalogue import Entry
from .interface import Input, Interface

_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
_MODELS = {
    "minilm": (
        "onnx/model.onnx",
        Interface(
            [
                Input("input_ids", "tokens", ["batch", "sequence"]),
                Input("attention_mask", "mask", ["batch", "sequence"]),
                Input("token_type_ids", "segments", ["batch", "sequence"]),
            ],
            vocabulary=30522,
        ),
    ),
    "piper": (
        _VOICE,
        Interface(
            [
                Input("input", "tokens", ["batch", "sequence"]),
                Input("input_lengths", "lengths", ["batch"]),
                Input("scales", "voice", [3]),
            ],
            vocabulary=130,
        ),
    ),
    "kokoro": (
        "onnx/model.onnx",
        Interface(
            [
                Input("input_ids", "tokens", [1, "sequence"]),
                Input("style", "style", [1, 256]),
                Input("speed", "ones", [1]),
            ],
            vocabulary=178,
        ),
    ),
}


def model(entry: Entry, folder: Path) -> None:
    file, interface = _MODELS[entry.name]
    _fetch(entry, file, folder / "model.onnx")
    interface.save(folder)


def companions(entry: Entry, folder: Path) -> None:
    """Fetches what turns real text, pictures or sound into a trained model's inputs."""
    if entry.repo is None:
        return
    if entry.family in ("gpt2", "llama"):
        for file in ("config.json", "generation_config.json"):
            _fetch(entry, file, folder / file)
    if entry.family == "piper":
        _fetch(entry, f"{_VOICE}.json", folder / "model.onnx.json")
    elif entry.family in ("vit", "dinov2", "resnet", "detr", "wav2vec2", "whisper-encoder"):
        _fetch(entry, "preprocessor_config.json", folder / "preprocessor_config.json")
    else:
        # This classifier has none of its own, and shares its base model's vocabulary.
        base = "distilbert/distilbert-base-uncased" if entry.name == "distilbert-sst2" else None
        shutil.copyfile(
            hf_hub_download(base or entry.repo, "tokenizer.json"), folder / "tokenizer.json"
        )


def _fetch(entry: Entry, file: str, target: Path) -> None:
    assert entry.repo is not None
    shutil.copyfile(hf_hub_download(entry.repo, file), target)
