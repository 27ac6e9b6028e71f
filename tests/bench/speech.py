"""Feeds sound to the models that recognize speech, and reads their transcripts."""

import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from tests.bench import harness
from tests.bench.harness import Arrays
from tools import models

Words = list[str]

_WHISPER_PROMPT = "<|startoftranscript|><|en|><|transcribe|><|notimestamps|>"
_MOST_TOKENS = 48


@dataclass(frozen=True)
class Recognizer:
    """`transcribe` takes a variant of the model. Whisper's other half stays the original."""

    feeds: Callable[[Any], Arrays]
    transcribe: Callable[[Path, list[Arrays]], list[Words]]


def _wav2vec2_feeds(sound: Any) -> Arrays:
    return {"input_values": ((sound - sound.mean()) / sound.std())[None]}


def _wav2vec2_words(model: Path, samples: list[Arrays]) -> list[Words]:
    from huggingface_hub import hf_hub_download

    file = Path(hf_hub_download(str(models.ENTRIES["wav2vec2"].repo), "vocab.json"))
    letters = {index: letter for letter, index in json.loads(file.read_text()).items()}
    session = harness.session(model)
    frames = (session.run(None, feeds)[0][0].argmax(axis=1) for feeds in samples)
    texts = ("".join(letters[it] for it, _ in itertools.groupby(each) if it) for each in frames)
    return [text.replace("|", " ").split() for text in texts]


@cache
def _original(name: str) -> Any:
    return harness.session(models.path(name))


@cache
def _tokenizer() -> Any:
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(models.path("whisper-tiny-decoder").with_name("tokenizer.json")))


def _decoder_inputs(decoder: Any, encoded: Any) -> Arrays:
    """Those of the last step of a greedy search."""
    ids = _tokenizer().encode(_WHISPER_PROMPT, add_special_tokens=False).ids
    while True:
        feeds = {"encoder_hidden_states": encoded, "decoder_input_ids": np.array([ids])}
        ids.append(int(decoder.run(None, feeds)[0][0, -1].argmax()))
        if len(ids) > _MOST_TOKENS or ids[-1] == _tokenizer().token_to_id("<|endoftext|>"):
            return feeds


def _whisper_words(decoder: Any, encoded: Any) -> Words:
    text = _tokenizer().decode(_decoder_inputs(decoder, encoded)["decoder_input_ids"][0].tolist())
    return "".join(it if it.isalnum() else " " for it in text.lower()).split()


def _encoder_feeds(sound: Any) -> Arrays:
    from transformers import WhisperFeatureExtractor

    extractor = WhisperFeatureExtractor.from_pretrained(models.path("whisper-tiny").parent)
    features = extractor(sound, sampling_rate=16000, return_tensors="np")
    return {"input_features": features["input_features"]}


def _encoder_words(model: Path, samples: list[Arrays]) -> list[Words]:
    encoder, decoder = harness.session(model), _original("whisper-tiny-decoder")
    return [_whisper_words(decoder, encoder.run(None, feeds)[0]) for feeds in samples]


def _decoder_feeds(sound: Any) -> Arrays:
    (encoded,) = _original("whisper-tiny").run(None, _encoder_feeds(sound))
    return _decoder_inputs(_original("whisper-tiny-decoder"), encoded)


def _decoder_words(model: Path, samples: list[Arrays]) -> list[Words]:
    decoder = harness.session(model)
    return [_whisper_words(decoder, feeds["encoder_hidden_states"]) for feeds in samples]


MODELS = {
    "wav2vec2": Recognizer(_wav2vec2_feeds, _wav2vec2_words),
    "whisper-tiny": Recognizer(_encoder_feeds, _encoder_words),
    "whisper-tiny-decoder": Recognizer(_decoder_feeds, _decoder_words),
}


def _edit_distance(actual: Words, expected: Words) -> int:
    costs = list(range(len(expected) + 1))
    for word in actual:
        before, costs = costs, [costs[0] + 1]
        for i, wanted in enumerate(expected):
            costs.append(min(before[i] + (word != wanted), before[i + 1] + 1, costs[i] + 1))
    return costs[-1]


def word_errors(actual: list[Words], expected: list[Words]) -> float:
    """The words to change, add or drop, as a share of those expected."""
    return sum(map(_edit_distance, actual, expected)) / sum(map(len, expected))
