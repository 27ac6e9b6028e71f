"""Fusion on the models of tools/models, which are built on first use. Not in the default run:

tools/models/python -m pytest tests/passes/fusion/catalogue_test.py
"""

import numpy as np
import onnx
import pytest

from tests.passes.fusion import catalogue, support
from tests.support import command, judge
from tools import models

MIB = 1 << 20
EXPORTS = [it for it in models.names("tiny", "held-out", "dynamic") if "resnet" not in it]


@pytest.mark.parametrize("target", support.TARGETS)
@pytest.mark.parametrize("name", EXPORTS)
def test_every_block_is_fused(name, target, tmp_path):
    if "gemma2" in name and (target == "onnx" or not judge.is_newer_than("1.31")):
        pytest.skip("its low cap needs opset 27")
    routers = 2 if name.split("-")[1] in ("mixtral", "qwen3moe") else 0
    support.fuse_whole(models.path(name), tmp_path / "out.onnx", target, routers)
    catalogue.assert_same_results(name, judge.session(tmp_path / "out.onnx", optimized=True))


def generate(name, model, count=32):
    """Greedy tokens for two prompts, the second padded on the left."""
    session = judge.session(model, optimized=True)
    feeds = models.feeds(name, 2, 8, "left")
    caches = [it.name for it in session.get_outputs()][1:]
    tokens = []
    for _ in range(count):
        logits, *presents = session.run(None, feeds)
        tokens.append(logits[:, -1:].argmax(-1))
        feeds = {
            "input_ids": tokens[-1],
            "attention_mask": np.pad(feeds["attention_mask"], ((0, 0), (0, 1)), constant_values=1),
            "position_ids": feeds["position_ids"][:, -1:] + 1,
        }
        feeds |= {
            cache.replace("present", "past_key_values"): present
            for cache, present in zip(caches, presents, strict=True)
        }
    return np.concatenate(tokens, 1).tolist()


@pytest.mark.parametrize("name", ["gpt2", "smollm2"])
def test_trained_decoders_generate_the_same_tokens(name, tmp_path):
    expected = generate(name, models.path(name))
    output = tmp_path / "out.onnx"
    for target in support.TARGETS:
        support.fuse_whole(models.path(name), output, target)
        assert generate(name, output) == expected, target
        output.unlink()


@pytest.mark.parametrize(("flags", "limit"), [([], 790), (["--fp16"], 400)])
@pytest.mark.parametrize("target", support.TARGETS)
def test_albert_xxlarge_keeps_its_size(target, flags, limit, tmp_path):
    output = tmp_path / "out.onnx"
    arguments = [*support.TARGETS[target].split(), *flags]
    report = command.report("optimize", models.path("albert-xxlarge"), "-o", output, *arguments)
    size = output.stat().st_size
    operators = judge.operators(onnx.load(output, load_external_data=False))
    output.unlink()
    print(f"{size / MIB:.1f} MiB in {report['peak_memory_bytes'] / MIB:.0f} MiB of memory")
    assert support.attention_count(operators) == 12
    assert size <= limit * MIB
    assert report["peak_memory_bytes"] <= 200 * MIB
