"""Gradients of tiny transformers and a ResNet, beside PyTorch's.

tools/models/python -m pytest tests/e2e/gradients_test.py
"""

import numpy as np
import onnx
import pytest
import torch
import transformers as hf

from tests.support import command, judge

SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
TEXT = SIZES | {"vocab_size": 50, "max_position_embeddings": 32}
MODELS = {
    "bert": lambda: hf.BertForMaskedLM(hf.BertConfig(**TEXT, intermediate_size=24)),
    "albert": lambda: hf.AlbertForMaskedLM(
        hf.AlbertConfig(**TEXT, intermediate_size=24, embedding_size=8)
    ),
    "opt": lambda: hf.OPTForCausalLM(hf.OPTConfig(**TEXT, ffn_dim=24, word_embed_proj_dim=16)),
    "gpt2": lambda: hf.GPT2LMHeadModel(hf.GPT2Config(**TEXT)),
    "llama": lambda: hf.LlamaForCausalLM(
        hf.LlamaConfig(**TEXT, intermediate_size=24, num_key_value_heads=1)
    ),
    "vit": lambda: hf.ViTForImageClassification(
        hf.ViTConfig(**SIZES, intermediate_size=24, image_size=32, patch_size=8)
    ),
    "resnet": lambda: hf.ResNetForImageClassification(
        hf.ResNetConfig(embedding_size=8, hidden_sizes=[16, 32], depths=[1, 2])
    ),
}


class Logits(torch.nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, first, mask=None):
        more = {} if mask is None else {"attention_mask": mask}
        cache = {"use_cache": False} if hasattr(self.inner, "lm_head") else {}
        return self.inner(first, **more, **cache).logits


def inputs(family, batch, length):
    if family in ("vit", "resnet"):
        return {"first": torch.randn(batch, 3, 32, 32)}
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[0, -2:] = 0
    # PyTorch gives the padding token's row no gradient, which an export does not record.
    return {"first": torch.randint(3, 50, (batch, length)), "mask": mask}


@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("family", MODELS)
def test_gradients_match(family, dynamo, tmp_path):
    torch.manual_seed(0)
    model = Logits(MODELS[family]()).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    example = inputs(family, 2, 7)
    axes = {0: "batch", 1: "length"} if "mask" in example else {0: "batch"}
    unfolded = (
        {"optimize": False, "dynamic_shapes": [axes] * len(example)}
        if dynamo
        else {
            "do_constant_folding": False,
            "dynamic_axes": dict.fromkeys(example, axes),
            "opset_version": 17,
        }
    )
    source = tmp_path / "in.onnx"
    torch.onnx.export(
        model, tuple(example.values()), source, input_names=list(example), dynamo=dynamo, **unfolded
    )
    flags = [
        "--requires-grad",
        "(weight|bias|token|embeddings)$",
        "--loss",
        "cross-entropy",
        "--portable",
    ]
    command.run("train-artifacts", source, "-o", tmp_path, *flags)
    onnx.checker.check_model(tmp_path / "gradient_model.onnx", full_check=True)

    feeds = inputs(family, 3, 9)
    logits = model(*feeds.values())
    feeds["labels"] = torch.randint(logits.shape[-1], logits.shape[:-1])
    loss = torch.nn.functional.cross_entropy(logits.flatten(0, -2), feeds["labels"].flatten())
    loss.backward()
    parameters = dict(model.named_parameters(remove_duplicate=False))
    session = judge.session(tmp_path / "gradient_model.onnx", optimized=True)
    known = feeds | parameters
    actual = session.run(
        None, {it.name: known[it.name].detach().numpy() for it in session.get_inputs()}
    )
    assert actual[0] == pytest.approx(loss.item(), rel=1e-5)

    # A tied weight may have been exported under each of its names.
    sums = {}
    for output, gradient in zip(session.get_outputs()[1:], actual[1:], strict=True):
        parameter = parameters[output.name.removesuffix("_grad")]
        sums[parameter] = sums.get(parameter, 0) + gradient
    assert set(sums) == {it for it in parameters.values() if it.grad is not None}
    # Some gradients, such as that of the keys' bias, are zero but for rounding.
    floor = 1e-3 * max(it.grad.norm().item() for it in sums)
    errors = [
        np.linalg.norm(sums[it] - it.grad.numpy()) / max(it.grad.norm().item(), floor)
        for it in sums
    ]
    print(f"{family}: worst relative L2 {max(errors):.1e}")
    assert max(errors) < 1e-3
