"""--for-generation on real exports, in each precision."""

import numpy as np
import onnx
import pytest

from tests.passes.generation import support
from tests.support import command, exports, judge


def build(source, folder, *flags):
    output = folder / "out.onnx"
    flags = ["--for-generation", "--context-length", 64, "--verify", *flags]
    return output, command.report("optimize", source, "-o", output, *flags)


@pytest.mark.parametrize("target", ["ort-cpu", "ort-cuda"])
@pytest.mark.parametrize("source", support.EXPORTS, ids=lambda it: it.stem)
def test_gives_the_originals_logits(source, target, tmp_path):
    output, report = build(source, tmp_path, "--target", target)
    operators = judge.operators(onnx.load(output))
    assert operators["GroupQueryAttention"] == 2
    assert not any(
        operators[it] for it in ("Softmax", "Where", "Concat") if "neox" not in source.stem
    )
    assert report["verification"]["outputs"][0]["top1_agreement"] == 1
    support.assert_same_logits(source, output)


@pytest.mark.parametrize(
    ("flags", "tolerance"), [("", 1e-4), ("--fp16", 0.02), ("--int4 --fp16 --min-elements 0", 0.7)]
)
@pytest.mark.parametrize("source", support.EXPORTS, ids=lambda it: it.stem)
def test_the_browser_may_pad_on_the_left(source, flags, tolerance, tmp_path):
    output, report = build(source, tmp_path, "--target", "ort-web", *flags.split())
    assert report["warnings"] == []
    runs, expected = support.steps_with_left_padding(source, output, support.PROMPTS, 6)
    session = judge.session(output, optimized=True)
    judge.assert_close([session.run(None, it)[0] for it in runs], expected, tolerance)


@pytest.mark.parametrize(
    ("flags", "tolerance"),
    [
        ("--fp16", 0.02),
        ("--fp16-weights", 0.02),
        ("--int8", 0.2),
        ("--weight-bits 8", 0.1),
        ("--int4", 0.7),
        ("--int4 --fp16", 0.7),
        ("--int4 --calibration", 0.7),
        ("--int8-static --calibration", 0.5),
        ("--max-size 64KiB --calibration", 0.7),
    ],
)
@pytest.mark.parametrize("name", ["llama", "gpt2"])
def test_combines_with_a_precision(name, flags, tolerance, tmp_path):
    source = exports.path(name)
    samples = tmp_path / "samples"
    samples.mkdir()
    for length in (20, 40):
        np.savez(
            samples / f"{length}.npz", **exports.feeds(judge.session(source), 4, length, "right", 0)
        )
    flags = [*flags.split(), samples] if "calibration" in flags else flags.split()
    flags += [] if flags[0].startswith("--fp16") else ["--min-elements", 0]
    output, _ = build(source, tmp_path, *flags)
    cache = judge.session(output).get_inputs()[-1]
    assert cache.type == ("tensor(float16)" if "--fp16" in flags else "tensor(float)")
    assert output.stat().st_size < build(source, samples)[0].stat().st_size
    support.assert_same_logits(source, output, tolerance=tolerance)


def test_verifies_on_the_users_prompts(tmp_path):
    source, sample = exports.path("llama"), tmp_path / "prompt.npz"
    np.savez(sample, **exports.feeds(judge.session(source), 2, 10, "left", 0))
    report = build(source, tmp_path, "--data", sample)[1]
    assert report["verification"]["samples"] == [f"generation after {sample}"]


@pytest.mark.parametrize(
    ("name", "reason"), [("bert", "'token_type_ids' is none of"), ("whisper_merged", "is none of")]
)
def test_refuses_what_is_no_plain_decoder(name, reason, tmp_path):
    output = tmp_path / "out.onnx"
    done = command.run("optimize", exports.path(name), "-o", output, "--for-generation", status=3)
    assert reason in done.stderr
