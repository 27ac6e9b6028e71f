"""Refreshes testdata/exports/ from the cache: tools/models/python -m tools.models.testdata"""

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
    ensure(*_EXPORTS.values())
    folder = Path(__file__).resolve().parents[2] / "testdata" / "exports"
    for stem, name in _EXPORTS.items():
        model = onnx.load(path(name))
        _strip(model.graph)
        onnx.save(model, folder / f"{stem}.onnx")


if __name__ == "__main__":
    main()
