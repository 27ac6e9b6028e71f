"""Optimum's exports: a decoder with its cache, or both decoders merged under one If."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import onnx
from optimum.exporters.onnx import onnx_export_from_model

from .catalogue import Entry
from .families import FAMILIES, instantiate
from .interface import Input, Interface

_TASKS = {
    "decoder": "text-generation-with-past",
    "seq2seq": "text2text-generation-with-past",
    "speech": "automatic-speech-recognition-with-past",
}


def export_with_optimum(entry: Entry, folder: Path) -> None:
    """An encoder-decoder's other graphs stay beside `model.onnx` under Optimum's names."""
    model = instantiate(entry)
    task = FAMILIES[entry.family].task
    source = model.config.max_source_positions if task == "speech" else "source"
    shapes = {"nb_max_frames": 2 * source} if task == "speech" else {}
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        onnx_export_from_model(
            model, scratch, opset=entry.opset, task=_TASKS[task], atol=1e-4, **shapes
        )
        for file in Path(scratch).glob("*.onnx"):
            shutil.move(file, folder)
    if task != "decoder":
        (folder / "decoder_model_merged.onnx").rename(folder / "model.onnx")
    graph = onnx.load(folder / "model.onnx").graph
    inputs = [_describe(value, source, model.config) for value in graph.input]
    Interface(inputs, model.config.vocab_size, model.config.pad_token_id).save(folder)


def _describe(value: onnx.ValueInfoProto, source: int | str, config: Any) -> Input:
    name = value.name
    if name.startswith("past_key_values."):
        _, heads, _, size = (d.dim_value for d in value.type.tensor_type.shape.dim)
        length = source if ".encoder." in name else "past"
        return Input(name, "normal", ["batch", heads, length, size])
    known = (
        Input("input_ids", "tokens", ["batch", "sequence"]),
        Input("attention_mask", "mask", ["batch", "total"]),
        Input("position_ids", "positions", ["batch", "sequence"]),
        Input("cache_position", "positions", ["sequence"]),
        Input("encoder_attention_mask", "mask", ["batch", source]),
        Input("encoder_hidden_states", "normal", ["batch", source, config.hidden_size]),
        Input("use_cache_branch", "use_cache", [1]),
    )
    return {each.name: each for each in known}[name]
