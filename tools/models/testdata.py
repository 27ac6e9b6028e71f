"""Refreshes the exports in testdata from the cache.

    tools/models/python -m tools.models.testdata

Arguments name the folders to refresh, if not all.
"""

import sys
from pathlib import Path

import onnx

from . import ensure, path

_EXPORTS = {
    "tiny_bert": "tiny-bert-sdpa-script-tf5",
    "tiny_albert": "tiny-albert-eager-script-tf4",
    "tiny_gpt2": "tiny-gpt2-eager-script-tf5",
    "tiny_llama": "tiny-llama-sdpa-dynamo-tf5",
    "tiny_vit": "tiny-vit-eager-dynamo-tf5",
    "tiny_resnet": "tiny-resnet-script-tf5",
    "tiny_whisper_merged": "tiny-whisper-merged-optimum-tf4",
}
_DECODERS = {
    "tiny_gemma2": "tiny-gemma2-past-optimum-tf4",
    "tiny_gptneox": "tiny-gptneox-past-optimum-tf4",
    "tiny_mistral": "tiny-mistral-sdpa-script-tf5",
    "tiny_phi": "tiny-phi-sdpa-dynamo-tf5",
    "tiny_qwen2": "tiny-qwen2-past-optimum-tf4",
    "tiny_qwen3": "tiny-qwen3-sdpa-dynamo-tf5",
}
_ANY_SIZE = {
    "tiny_segformer": "tiny-segformer-sdpa-dynamo-tf5",
    "tiny_wav2vec2": "tiny-wav2vec2-sdpa-dynamo-tf5",
}
_FOLDERS = {"exports": _EXPORTS, "decoders": _DECODERS, "any_size": _ANY_SIZE}


def _strip(graph: onnx.GraphProto) -> None:
    """Drops the exporter's notes, which hold local paths and outweigh a tiny model's weights."""
    graph.ClearField("metadata_props")
    for node in graph.node:
        node.ClearField("doc_string")
        node.ClearField("metadata_props")
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _strip(attribute.g)


def main() -> None:
    for folder in sys.argv[1:] or _FOLDERS:
        ensure(*_FOLDERS[folder].values())
        target = Path(__file__).resolve().parents[2] / "testdata" / folder
        target.mkdir(exist_ok=True)
        for stem, name in _FOLDERS[folder].items():
            model = onnx.load(path(name))
            _strip(model.graph)
            onnx.save(model, target / f"{stem}.onnx")


if __name__ == "__main__":
    main()
