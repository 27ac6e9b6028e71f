"""Loads DETR with transformers' own ResNet. Its checkpoint names the weights as timm does, which
would need timm and torchvision installed for the same network."""

import re
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from .catalogue import Entry

_BACKBONE = "model.backbone.conv_encoder.model."
_PARTS = {
    "conv": "convolution",
    "bn": "normalization",
    "downsample.0": "shortcut.convolution",
    "downsample.1": "shortcut.normalization",
}


def _rename(key: str) -> str:
    """layer2.0.bn3.bias becomes encoder.stages.1.layers.0.layer.2.normalization.bias."""
    name = key.removeprefix(_BACKBONE)
    if found := re.fullmatch(r"(conv|bn)1\.(\w+)", name):
        return f"{_BACKBONE}embedder.embedder.{_PARTS[found[1]]}.{found[2]}"
    if found := re.fullmatch(r"layer(\d)\.(\d+)\.(conv|bn|downsample\.\d)(\d?)\.(\w+)", name):
        stage, block, part, number, tensor = found.groups()
        layer = f"layer.{int(number) - 1}." if number else ""
        place = f"encoder.stages.{int(stage) - 1}.layers.{block}.{layer}"
        return f"{_BACKBONE}{place}{_PARTS[part]}.{tensor}"
    return key


def load(entry: Entry) -> Any:
    assert entry.repo is not None
    fields, _ = transformers.DetrConfig.get_config_dict(entry.repo)
    config = transformers.DetrConfig(
        id2label=fields["id2label"],
        backbone_config=transformers.ResNetConfig(out_features=["stage4"]),
    )
    weights = load_file(hf_hub_download(entry.repo, "model.safetensors"))
    model, report = transformers.DetrForObjectDetection.from_pretrained(
        None,
        config=config,
        state_dict={_rename(key): tensor for key, tensor in weights.items()},
        attn_implementation=entry.attention,
        dtype=torch.float32,
        output_loading_info=True,
    )
    if report["missing_keys"]:
        raise RuntimeError(f"{entry.repo} has no {min(report['missing_keys'])}")
    return model.eval()
