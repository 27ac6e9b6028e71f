"""The class and the random-weight configuration of each model family."""

import zlib
from dataclasses import dataclass
from typing import Any, Literal

import torch
import transformers

from . import detr
from .catalogue import Entry

Task = Literal[
    "encoder",
    "decoder",
    "seq2seq",
    "speech",
    "speech-encoder",
    "speech-decoder",
    "waveform",
    "vision",
    "any-size",
    "detection",
    "denoiser",
    "latent-decoder",
    "clip",
]


@dataclass(frozen=True)
class Family:
    model_class: str
    task: Task
    config: dict[str, Any]


_TOKENS = {"vocab_size": 96, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
_LAYERS = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 64,
}
_TEXT = {**_TOKENS, **_LAYERS, "max_position_embeddings": 128}
# RoBERTa and MPNet count positions from their padding id.
_OFFSET_TEXT = {**_TEXT, "pad_token_id": 1, "bos_token_id": 0, "max_position_embeddings": 130}
_GROUPED = {**_TEXT, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 16}
_IMAGE = {**_LAYERS, "image_size": 16, "patch_size": 4}
_SEQ2SEQ = {
    **_TOKENS,
    "d_model": 32,
    "decoder_start_token_id": 1,
    **{f"{side}_layers": 2 for side in ("encoder", "decoder")},
    **{f"{side}_attention_heads": 2 for side in ("encoder", "decoder")},
    **{f"{side}_ffn_dim": 64 for side in ("encoder", "decoder")},
}
_DISTILBERT = {
    **_TOKENS,
    **{"dim": 32, "n_layers": 2, "n_heads": 2, "hidden_dim": 64, "max_position_embeddings": 128},
}
_GPT2 = {**_TOKENS, "n_embd": 32, "n_layer": 2, "n_head": 2, "n_inner": 64, "n_positions": 128}
_T5 = {
    **_TOKENS,
    **{"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 2, "num_heads": 2},
    "decoder_start_token_id": 0,
}
_WHISPER = {
    **_SEQ2SEQ,
    **{"num_mel_bins": 8, "max_source_positions": 20, "max_target_positions": 128},
    "begin_suppress_tokens": None,
}
_CLIP = {"text_config": _TEXT, "vision_config": _IMAGE, "projection_dim": 16}
_RESNET = {"embedding_size": 8, "hidden_sizes": [16, 32], "depths": [2, 2], "num_labels": 10}
_CONVNEXT = {"hidden_sizes": [16, 32], "depths": [2, 2], "num_stages": 2, "image_size": 32}
_MOBILENET = {"depth_multiplier": 0.35, "image_size": 64, "num_labels": 10}
_GEMMA2 = {
    **_GROUPED,
    **{"sliding_window": 4, "query_pre_attn_scalar": 16},
    **{"attn_logit_softcapping": 2.0, "final_logit_softcapping": 5.0},
}
_SWIN = {
    **{"image_size": 32, "patch_size": 2, "window_size": 4, "mlp_ratio": 2.0},
    **{"embed_dim": 16, "depths": [2, 2], "num_heads": [2, 2]},
}
_SMOLLM2 = {
    **{"vocab_size": 49152, "hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30},
    **{"num_attention_heads": 9, "num_key_value_heads": 3, "tie_word_embeddings": True},
}
_WAVEFORM = {
    **{**_TOKENS, **_LAYERS, "conv_dim": [16] * 7},
    **{"num_conv_pos_embeddings": 16, "num_conv_pos_embedding_groups": 2},
}
_DEBERTA = {
    **{**_TEXT, "relative_attention": True, "position_buckets": 16, "norm_rel_ebd": "layer_norm"},
    **{"pos_att_type": ["p2c", "c2p"], "share_att_key": True, "position_biased_input": False},
    "type_vocab_size": 2,
}
_DETR = {
    **{key: size for key, size in _SEQ2SEQ.items() if not key.endswith(("_id", "vocab_size"))},
    "num_queries": 5,
    "backbone_config": {"model_type": "resnet", **_RESNET, "out_features": ["stage2"]},
}
_PATCHES = {**_LAYERS, "image_size": 32, "patch_size": 16}
_YOLOS = {**_PATCHES, "image_size": [32, 32], "num_detection_tokens": 5}
_SEGFORMER = {
    **{"depths": [1, 1, 1, 1], "hidden_sizes": [16, 16, 32, 32], "decoder_hidden_size": 16},
    **{"num_attention_heads": [1, 2, 2, 2]},
}
# Every expert runs on every token, so that the graph does not depend on the example's routing.
_EXPERTS = {**_GROUPED, "num_experts_per_tok": 2, "experts_implementation": "batched_mm"}
_UNET = {
    **{"block_out_channels": [16, 32], "layers_per_block": 1, "norm_num_groups": 8},
    **{"down_block_types": ["CrossAttnDownBlock2D", "DownBlock2D"], "attention_head_dim": 2},
    **{"up_block_types": ["UpBlock2D", "CrossAttnUpBlock2D"], "cross_attention_dim": 32},
}
_VAE = {
    **{"block_out_channels": [16, 16], "norm_num_groups": 8},
    **{"down_block_types": ["DownEncoderBlock2D"] * 2, "up_block_types": ["UpDecoderBlock2D"] * 2},
}

FAMILIES = {
    "albert": Family("AlbertModel", "encoder", {**_TEXT, "embedding_size": 16}),
    "albert-xxlarge": Family("AlbertModel", "encoder", {}),
    "bart": Family(
        "BartForConditionalGeneration", "seq2seq", {**_SEQ2SEQ, "max_position_embeddings": 128}
    ),
    "bert": Family("BertModel", "encoder", _TEXT),
    "clip": Family("CLIPModel", "clip", _CLIP),
    "convnext": Family("ConvNextForImageClassification", "vision", _CONVNEXT),
    "deberta": Family("DebertaV2Model", "encoder", _DEBERTA),
    "detr": Family("DetrForObjectDetection", "detection", _DETR),
    "dinov2": Family("Dinov2Model", "any-size", _PATCHES),
    "distilbert": Family("DistilBertModel", "encoder", _DISTILBERT),
    "distilbert-classifier": Family("DistilBertForSequenceClassification", "encoder", _DISTILBERT),
    "gemma2": Family("Gemma2ForCausalLM", "decoder", _GEMMA2),
    "gpt2": Family("GPT2LMHeadModel", "decoder", _GPT2),
    "gptneox": Family("GPTNeoXForCausalLM", "decoder", {**_TEXT, "rotary_pct": 0.5}),
    "hubert": Family("HubertForCTC", "waveform", _WAVEFORM),
    "llama": Family("LlamaForCausalLM", "decoder", _GROUPED),
    "mistral": Family("MistralForCausalLM", "decoder", {**_GROUPED, "sliding_window": 4}),
    "mixtral": Family("MixtralForCausalLM", "decoder", {**_EXPERTS, "num_local_experts": 4}),
    "mobilenet": Family("MobileNetV2ForImageClassification", "vision", _MOBILENET),
    "mpnet": Family("MPNetModel", "encoder", _OFFSET_TEXT),
    "phi": Family("PhiForCausalLM", "decoder", {**_TEXT, "hidden_size": 64}),
    "qwen2": Family("Qwen2ForCausalLM", "decoder", {**_GROUPED, "tie_word_embeddings": True}),
    "qwen3": Family("Qwen3ForCausalLM", "decoder", _GROUPED),
    "qwen3moe": Family(
        "Qwen3MoeForCausalLM",
        "decoder",
        {**_EXPERTS, "num_experts": 4, "moe_intermediate_size": 16},
    ),
    "resnet": Family("ResNetForImageClassification", "vision", _RESNET),
    "roberta": Family("RobertaModel", "encoder", _OFFSET_TEXT),
    "segformer": Family("SegformerForSemanticSegmentation", "any-size", _SEGFORMER),
    "smollm2": Family("LlamaForCausalLM", "decoder", _SMOLLM2),
    "swin": Family("SwinForImageClassification", "vision", _SWIN),
    "t5": Family("T5ForConditionalGeneration", "seq2seq", _T5),
    "unet": Family("UNet2DConditionModel", "denoiser", _UNET),
    "unet-small": Family(
        "UNet2DConditionModel",
        "denoiser",
        {**_UNET, "block_out_channels": [128, 256], "norm_num_groups": 32, "attention_head_dim": 4},
    ),
    "vae": Family("AutoencoderKL", "latent-decoder", _VAE),
    "vit": Family("ViTForImageClassification", "vision", {**_IMAGE, "num_labels": 10}),
    "wav2vec2": Family("Wav2Vec2ForCTC", "waveform", _WAVEFORM),
    "wavlm": Family("WavLMForCTC", "waveform", {**_WAVEFORM, "num_buckets": 16}),
    "whisper": Family("WhisperForConditionalGeneration", "speech", _WHISPER),
    "whisper-decoder": Family("WhisperForConditionalGeneration", "speech-decoder", _WHISPER),
    "whisper-encoder": Family("WhisperForConditionalGeneration", "speech-encoder", _WHISPER),
    "yolos": Family("YolosForObjectDetection", "any-size", _YOLOS),
}


def instantiate(entry: Entry) -> Any:
    """The entry's torch model, in float32 and in evaluation mode."""
    if entry.family == "detr" and entry.repo:
        return detr.load(entry)
    family = FAMILIES[entry.family]
    if family.task in ("denoiser", "latent-decoder"):
        return _diffusion_model(family)
    model_class = getattr(transformers, family.model_class)
    if entry.repo:
        return model_class.from_pretrained(
            entry.repo, attn_implementation=entry.attention, dtype=torch.float32
        ).eval()
    torch.manual_seed(0)
    config = model_class.config_class(**family.config, attn_implementation=entry.attention)
    model = model_class(config).eval()
    if entry.family == "albert-xxlarge":
        # Without the pooler's 64 MiB, this is the 786 MiB model that the goals are set on.
        model.pooler = None
    else:
        _randomize(model)
    return model


def _diffusion_model(family: Family) -> Any:
    import diffusers

    model = getattr(diffusers, family.model_class)(**family.config).eval()
    _randomize(model)
    return model


def _randomize(model: Any) -> None:
    """Default weights hide faults: biases are 0, norm weights 1, and attention is near uniform."""
    statistics = [(name, b) for name, b in model.named_buffers() if ".running_" in name]
    for name, tensor in [*model.named_parameters(), *statistics]:
        generator = torch.Generator().manual_seed(zlib.crc32(name.encode()))
        noise = torch.randn(tensor.shape, generator=generator)
        if tensor.ndim > 1:
            is_table = any(word in name for word in ("relative_", "embed_positions"))
            tensor.data.copy_(noise * (0.5 if is_table else tensor[0].numel() ** -0.5))
        elif name.endswith(("weight", "running_var")):
            tensor.data.copy_((0.2 * noise).exp())
        else:
            tensor.data.copy_(0.2 * noise)
