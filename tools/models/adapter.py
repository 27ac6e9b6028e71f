"""Gives a transformers model the flat tensor inputs and outputs that an ONNX graph has."""

import inspect
from typing import Any

import torch
import transformers

from .families import Task
from .interface import Input, Interface

_OUTPUTS = ("logits", "pred_boxes", "logits_per_image", "text_embeds", "image_embeds")
_ENCODER_OUTPUTS = ("last_hidden_state", "pooler_output")
_CACHE = "past_key_values"


class Adapter(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """An encoder-decoder is one graph without a cache; a decoder takes and returns its cache."""

    def __init__(self, model: Any, task: Task) -> None:
        super().__init__()
        self.task = task
        self.model = model.model.encoder if task == "speech-encoder" else model
        text = getattr(model.config, "text_config", model.config)
        self.interface = Interface(
            _inputs(model, task),
            getattr(text, "vocab_size", 0),
            getattr(text, "pad_token_id", 0) or 0,
        )
        self.eval()

    def forward(self, tensors: list[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        return tuple(self.named_outputs(tensors).values())

    def named_outputs(self, tensors: list[torch.Tensor]) -> dict[str, torch.Tensor]:
        arguments: dict[str, Any] = {
            each.name: tensor for each, tensor in zip(self.interface.inputs, tensors, strict=True)
        }
        if self.task == "latent-decoder":
            return {"sample": self.model.decode(*tensors).sample}
        if self.task == "denoiser":
            return {"out_sample": self.model(**arguments).sample}
        past = [arguments.pop(name) for name in list(arguments) if name.startswith(_CACHE)]
        if past:
            cache: Any = transformers.DynamicCache()
            for layer in range(len(past) // 2):
                cache.update(past[2 * layer], past[2 * layer + 1], layer)
            arguments |= {_CACHE: cache, "use_cache": True}
        elif self.task == "seq2seq":
            arguments["use_cache"] = False
        elif self.task in ("speech", "speech-decoder"):
            # With neither a mask nor a cache, transformers 5 looks for packed sequences, using an
            # operator that the TorchScript exporter lacks. The cache is dropped from the outputs.
            arguments["use_cache"] = torch.jit.is_tracing()
        if self.task == "speech-decoder":
            arguments["encoder_outputs"] = (arguments.pop("encoder_hidden_states"),)

        result = self.model(**arguments)
        names = [n for n in _OUTPUTS if n in result] or [n for n in _ENCODER_OUTPUTS if n in result]
        outputs = {name: result[name] for name in names}
        if past:
            for index, present in enumerate(cache.layers):
                outputs[f"present.{index}.key"] = present.keys
                outputs[f"present.{index}.value"] = present.values
        return outputs


def _inputs(model: Any, task: Task) -> list[Input]:
    config = model.config
    tokens = Input("input_ids", "tokens", ["batch", "sequence"])
    mask = Input("attention_mask", "mask", ["batch", "sequence"])
    match task:
        case "encoder":
            segments = Input("token_type_ids", "segments", ["batch", "sequence"])
            has_segments = segments.name in inspect.signature(model.forward).parameters
            return [tokens, mask, segments] if has_segments else [tokens, mask]
        case "decoder":
            return [
                tokens,
                Input("attention_mask", "mask", ["batch", "total"]),
                Input("position_ids", "positions", ["batch", "sequence"]),
                *_cache(config),
            ]
        case "seq2seq":
            return [tokens, mask, Input("decoder_input_ids", "tokens", ["batch", "target"])]
        case "vision":
            return [_pixels(config)]
        case "any-size":
            return [Input("pixel_values", "normal", ["batch", 3, "height", "width"])]
        case "latent-decoder":
            return [Input("latent", "normal", ["batch", 4, "rows", "columns"])]
        case "denoiser":
            return [
                Input("sample", "normal", ["batch", 4, "rows", "columns"]),
                Input("timestep", "ones", ["batch"]),
                Input("encoder_hidden_states", "normal", ["batch", "sequence", 32]),
            ]
        case "waveform":
            return [Input("input_values", "normal", ["batch", "samples"])]
        case "detection":
            return [
                Input("pixel_values", "normal", ["batch", config.num_channels, "height", "width"]),
                Input("pixel_mask", "pixel_mask", ["batch", "height", "width"]),
            ]
        case "clip":
            return [tokens, mask, _pixels(config.vision_config)]

    frames = config.max_source_positions
    audio = Input("input_features", "normal", ["batch", config.num_mel_bins, 2 * frames])
    encoded = Input("encoder_hidden_states", "normal", ["batch", frames, config.d_model])
    text = Input("decoder_input_ids", "tokens", ["batch", "sequence"])
    return {"speech": [audio, text], "speech-encoder": [audio]}.get(task, [encoded, text])


def _cache(config: Any) -> list[Input]:
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    return [
        Input(f"{_CACHE}.{layer}.{part}", "normal", ["batch", heads, "past", size])
        for layer in range(config.num_hidden_layers)
        for part in ("key", "value")
    ]


def _pixels(config: Any) -> Input:
    size = getattr(config, "image_size", 224)
    return Input("pixel_values", "normal", ["batch", config.num_channels, size, size])
