"""The names of the models, how each is made, and where it is kept."""

import itertools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Method = Literal["script", "dynamo", "optimum", "download", "unshare"]


@dataclass(frozen=True)
class Entry:
    """One model. Without a hub `repo`, its weights are seeded random numbers."""

    name: str
    group: str
    family: str
    method: Method = "script"
    repo: str | None = None
    attention: str = "sdpa"
    opset: int = 14
    transformers: int = 5

    @property
    def folder(self) -> Path:
        """Appears only once complete."""
        return cache_folder() / self.name

    @property
    def model(self) -> Path:
        return self.folder / "model.onnx"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "onnxmill" / "models"


_TINY_FAMILIES = (
    *("bert", "albert", "distilbert", "roberta", "vit", "clip"),
    *("gpt2", "llama", "qwen2", "t5", "bart", "whisper"),
)
DECODER_FAMILIES = ("llama", "qwen2", "qwen3", "mistral", "gemma2", "phi", "gptneox", "gpt2")
_DYNAMIC_FAMILIES = (
    *("wav2vec2", "hubert", "wavlm", "detr", "yolos", "segformer", "dinov2", "deberta"),
    *("unet", "vae", "mixtral", "qwen3moe"),
)
_IMPOSSIBLE = {
    # transformers 4 has no SDPA for T5.
    "tiny-t5-sdpa-script-tf4",
    "tiny-t5-sdpa-dynamo-tf4",
    # torch.export finds the causal mask one position longer than the scores.
    "tiny-bart-eager-dynamo-tf4",
}
# The dynamo exporter's lowest opset, at which it still spells out Gelu, RMSNorm and attention.
_DYNAMO_OPSET = 18


def _random(group: str, family: str, attention: str, method: Method, transformers: int) -> Entry:
    name = f"tiny-{family}-{attention}-{method}-tf{transformers}"
    opset = _DYNAMO_OPSET if method == "dynamo" else 14
    return Entry(name, group, family, method, None, attention, opset, transformers)


def _trained() -> Iterator[Entry]:
    yield Entry("minilm", "trained", "bert", "download", "Xenova/all-MiniLM-L6-v2")
    sst2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    for name, family, repo, attention, opset in (
        ("distilbert-sst2", "distilbert-classifier", sst2, "sdpa", 14),
        ("bert-base", "bert", "google-bert/bert-base-uncased", "sdpa", 14),
        ("gpt2", "gpt2", "openai-community/gpt2", "sdpa", 17),
        ("smollm2", "llama", "HuggingFaceTB/SmolLM2-135M-Instruct", "sdpa", 17),
        ("t5-small", "t5", "google-t5/t5-small", "eager", 17),
        ("flan-t5-small", "t5", "google/flan-t5-small", "eager", 17),
        ("whisper-tiny", "whisper-encoder", "openai/whisper-tiny", "sdpa", 17),
        ("whisper-tiny-decoder", "whisper-decoder", "openai/whisper-tiny", "sdpa", 17),
        ("wav2vec2", "wav2vec2", "facebook/wav2vec2-base-960h", "sdpa", 17),
        ("detr", "detr", "facebook/detr-resnet-50", "eager", 17),
        ("dinov2", "dinov2", "facebook/dinov2-small", "sdpa", 17),
        ("vit-base", "vit", "google/vit-base-patch16-224", "sdpa", 17),
        ("resnet-50", "resnet", "microsoft/resnet-50", "eager", 17),
    ):
        yield Entry(name, "trained", family, "script", repo, attention, opset)
    yield Entry("piper", "trained", "piper", "download", "rhasspy/piper-voices")
    yield Entry("kokoro", "trained", "kokoro", "download", "onnx-community/Kokoro-82M-v1.0-ONNX")


def _tiny() -> Iterator[Entry]:
    methods: tuple[Method, ...] = ("script", "dynamo")
    for version, method, family, attention in itertools.product(
        (5, 4), methods, _TINY_FAMILIES, ("sdpa", "eager")
    ):
        entry = _random("tiny", family, attention, method, version)
        if entry.name not in _IMPOSSIBLE:
            yield entry
    yield Entry("tiny-resnet-script-tf5", "tiny", "resnet", "script", None, "eager", 14)
    yield Entry("tiny-resnet-dynamo-tf5", "tiny", "resnet", "dynamo", None, "eager", _DYNAMO_OPSET)
    for family in ("t5", "bart", "whisper", "gpt2", "llama"):
        variant = "past" if family in ("gpt2", "llama") else "merged"
        name = f"tiny-{family}-{variant}-optimum-tf4"
        attention = "eager" if family == "t5" else "sdpa"
        yield Entry(name, "tiny", family, "optimum", None, attention, 18, 4)


def decoders() -> Iterator[Entry]:
    """With those of `tiny` and `held-out`, each family comes from each of the three exporters."""
    for family in DECODER_FAMILIES:
        # Only eager attention caps its scores.
        attention = "eager" if family == "gemma2" else "sdpa"
        yield _random("decoders", family, attention, "script", 5)
        # Exported, SDPA gives other results than torch for padding that its window leaves no key.
        yield _random(
            "decoders", family, "eager" if family == "mistral" else attention, "dynamo", 5
        )
        name = f"tiny-{family}-past-optimum-tf4"
        yield Entry(name, "decoders", family, "optimum", None, attention, 18, 4)


def _dynamic() -> Iterator[Entry]:
    """Speech, pictures and diffusion at any size, and mixtures of experts."""
    methods: tuple[Method, ...] = ("script", "dynamo")
    for family, method in itertools.product(_DYNAMIC_FAMILIES, methods):
        attention = "eager" if family in ("deberta", "detr", "wavlm") else "sdpa"
        entry = _random("dynamic", family, attention, method, 5)
        if entry.name not in _IMPOSSIBLE:
            yield entry


ENTRIES: dict[str, Entry] = {
    entry.name: entry
    for entry in (
        Entry("albert-xxlarge", "large", "albert-xxlarge"),
        Entry("albert-xxlarge-unshared", "large", "albert-xxlarge", "unshare"),
        # For timings, which the weights do not change, and which then need no download.
        Entry("smollm2-shaped", "large", "smollm2", opset=17),
        Entry("unet-shaped", "large", "unet-small", opset=17),
        *_trained(),
        *decoders(),
        *_dynamic(),
        *_tiny(),
        # With `tiny`, the families that an NPU is commonly given.
        _random("npu", "convnext", "eager", "script", 5),
        _random("npu", "mobilenet", "eager", "script", 5),
        _random("npu", "whisper-encoder", "sdpa", "script", 5),
        # Families to try the fusions on, never to develop them against.
        _random("held-out", "mistral", "sdpa", "script", 5),
        _random("held-out", "gemma2", "eager", "dynamo", 5),
        _random("held-out", "gptneox", "sdpa", "dynamo", 5),
        _random("held-out", "mpnet", "eager", "script", 5),
        _random("held-out", "swin", "eager", "script", 5),
    )
}


def select(words: Iterable[str]) -> list[Entry]:
    """The entries that model names and group names stand for, each once."""
    chosen: dict[str, Entry] = {}
    for word in words:
        found = {e.name: e for e in ENTRIES.values() if word in (e.name, e.group)}
        if not found:
            raise LookupError(f"no model or group is called {word!r}; see tools.models --list")
        chosen |= found
    return list(chosen.values())
