import re

import numpy as np
import onnx
import pytest

from tests.passes.quantize.support import build, normal, quantize
from tests.support import command

_SAMPLES = [{"x": normal(64, 128, seed=seed)} for seed in range(4)]


def _model():
    """Five weights of 64 KiB, of which the second and the fourth contribute by far the most."""
    layers = "\n".join(
        f"p{i} = MatMul(x, w{i}) t{i} = Tanh(p{i}) s{i + 1} = Add(s{i}, t{i})" for i in range(5)
    )
    text = f"g (float[N,128] x) => (float[N,128] s5) {{ s0 = Neg(x) {layers} }}"
    sizes = np.float32([0.001, 0.08, 0.002, 0.06, 0.001])
    return build(text, {f"w{i}": normal(128, 128, seed=i) * size for i, size in enumerate(sizes)})


def _with(result, words):
    notes = result.notes("weights by sensitivity")
    return sorted(name for name, note in notes.items() if words in note["text"])


@pytest.mark.parametrize("target", ["onnx", "ort-cpu"])
def test_the_bytes_go_to_the_weights_that_matter(target, tmp_path):
    result = quantize(tmp_path, _model(), "--max-size", 64000, "--target", target, samples=_SAMPLES)
    assert 61000 < result.path.stat().st_size <= 64000
    assert _with(result, "8 bits") == ["w1", "w3"]
    assert list(result.notes("weights by sensitivity"))[:2] == ["w1", "w3"]
    assert result.notes("weights by sensitivity")["w1"]["text"].startswith("\u2588" * 20)
    assert result.error(*_SAMPLES) < 0.008


def test_a_large_weight_is_not_crowded_out_by_small_ones(tmp_path):
    """The small one gains the most for each byte, but after it there is no room for the large."""
    text = """g (float[N,128] x) => (float[N,1152] y) {
        a = MatMul(x, small) p = MatMul(x, large) y = Concat<axis = 1>(a, p) }"""
    model = build(text, {"small": normal(128, 128) * 1.3, "large": normal(128, 1024)})
    flags = "--max-size", 162_000, "--block-size", 32
    assert _with(quantize(tmp_path, model, *flags, samples=_SAMPLES), "8 bits") == ["large"]


def test_a_model_that_fits_stays_as_it_is(tmp_path):
    result = quantize(tmp_path, _model(), "--max-size", "1MiB", samples=_SAMPLES)
    assert result.model.opset_import[0].version == 17 and result.error(*_SAMPLES) < 1e-6


@pytest.mark.parametrize("kept", [slice(0, 512, 128), slice(20, 40), slice(0, 192)])
def test_a_weight_that_is_mostly_zeros_gets_the_room(kept, tmp_path):
    w = np.zeros((128, 512), "f")
    w[:, kept] = normal(128, 512)[:, kept]
    model = build("g (float[N,128] x) => (float[N,512] y) { y = MatMul(x, w) }", {"w": w})
    assert quantize(tmp_path, model, "--max-size", 100_000).error(*_SAMPLES) < 0.01


def test_a_weight_that_the_last_samples_miss_is_not_taken_to_be_harmless(tmp_path):
    text = """g (float[N,128] x, bool c) => (float[N,128] y) { y = If(c) <
        then_branch = t () => (float[N,128] a) { a = MatMul(x, u) },
        else_branch = e () => (float[N,128] b) { b = MatMul(x, w) }> }"""
    model = build(text, {"u": normal(128, 128), "w": normal(128, 128, seed=1)})
    samples = [it | {"c": np.array(i < 2)} for i, it in enumerate(_SAMPLES)]
    result = quantize(tmp_path, model, "--max-size", 100_000, samples=samples)
    assert "no effect of 1 of the weights" in result.notes("size budget")[""]["text"]
    assert result.error(*samples) < 0.01


def test_outputs_beside_the_logits_count(tmp_path):
    text = """g (float[N,128] x) => (float[N,128] logits, float[N,128] boxes) {
        logits = MatMul(x, u) boxes = MatMul(x, w) }"""
    model = build(text, {"u": normal(128, 128) / 100, "w": normal(128, 128, seed=1)})
    result = quantize(tmp_path, model, "--max-size", 30_000, samples=_SAMPLES)
    assert _with(result, "8 bits") == ["w"]


def test_more_room_gives_less_error_and_at_last_float(tmp_path):
    errors = []
    for size in 47000, 56000, 200_000, 400_000:
        result = quantize(tmp_path, _model(), "--max-size", size, samples=_SAMPLES)
        assert result.path.stat().st_size <= size
        errors.append(result.error(*_SAMPLES))
    assert errors == sorted(set(errors), reverse=True) and errors[-1] < 1e-6


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--block-size 16", "blocks of 16"),
        ("--asymmetric", "zero points"),
        ("--weight-bits 8", "8 bits"),
    ],
)
def test_a_flag_pins_its_part_of_the_format(flags, words, tmp_path):
    size = 92000 if "8" in flags else 70000
    result = quantize(tmp_path, _model(), "--max-size", size, *flags.split(), samples=_SAMPLES)
    assert len(_with(result, words)) == 5


def test_with_int8_the_rest_stays_in_float(tmp_path):
    result = quantize(tmp_path, _model(), "--max-size", 190_000, "--int8", samples=_SAMPLES)
    assert list(result.notes("weights kept in float")) == ["w1", "w3"]


@pytest.mark.parametrize("flags", ["--fp16", "--external-data always", "--shard-size 20KB"])
def test_every_file_counts(flags, tmp_path):
    onnx.save(_model(), tmp_path / "in.onnx")
    job = ["optimize", tmp_path / "in.onnx", "-o", tmp_path / "out/m.onnx", *flags.split()]
    assert "equally sensitive" in command.run(*job, "--max-size", 80000).stdout
    assert 70000 < sum(it.stat().st_size for it in (tmp_path / "out").iterdir()) <= 80000


def test_the_least_size_is_named_and_can_be_had(tmp_path):
    onnx.save(_model(), tmp_path / "in.onnx")
    job = ["optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--max-size"]
    least = int(re.search(r"\((\d+) bytes\)", command.run(*job, "10KB", status=1).stderr)[1])
    command.run(*job, least - 1, status=1)
    assert not (tmp_path / "out.onnx").exists()
    command.run(*job, least)
    assert (tmp_path / "out.onnx").stat().st_size == least
    assert "is not met" in command.run(*job, least, "--skip", "quantize", status=1).stderr
    assert "choose one" in command.run(*job, least, "--max-error", 1, status=2).stderr
