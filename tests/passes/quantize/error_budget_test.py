import numpy as np
import onnx
import pytest

from tests.passes.quantize.support import build, normal, quantize, write_samples
from tests.support import command

_SAMPLES = [{"x": normal(16, 64, seed=seed)} for seed in range(2)]


def _model():
    """Five residual layers, of which the second and the fourth contribute by far the most."""
    layers = "\n".join(
        f"p{i} = MatMul(x, w{i}) t{i} = Tanh(p{i}) s{i + 1} = Add(s{i}, t{i})" for i in range(5)
    )
    text = f"g (float[N,64] x) => (float[N,64] s5) {{ s0 = Neg(x) {layers} }}"
    sizes = np.float32([0.001, 0.12, 0.002, 0.1, 0.001])
    return build(text, {f"w{i}": normal(64, 64, seed=i) * size for i, size in enumerate(sizes)})


@pytest.mark.parametrize(
    ("method", "bound"),
    [("--int4 --target ort-cuda", 0.0004), ("--int8", 0.002), ("--int8-static", 0.002)],
)
def test_keeps_only_the_layers_that_hurt(method, bound, tmp_path):
    result = quantize(tmp_path, _model(), *method.split(), "--max-error", bound, samples=_SAMPLES)
    assert list(result.notes("weights kept in float")) == ["w1", "w3"]
    assert list(result.notes("weights quantized")) == ["w0", "w2", "w4"]
    (note,) = result.notes("error budget").values()
    assert result.error(*_SAMPLES) <= bound
    assert note["number"] == pytest.approx(result.error(*_SAMPLES), rel=0.1)


@pytest.mark.parametrize("rounding", ["nearest", "compensated"])
def test_eight_bits_come_before_float(rounding, tmp_path):
    flags = ["--int4", "--max-error", 0.01, "--rounding", rounding]
    result = quantize(tmp_path, _model(), *flags, samples=_SAMPLES)
    wide = [
        it for it, note in result.notes("weights quantized").items() if "8 bits" in note["text"]
    ]
    assert wide == ["w1", "w3"] and not result.notes("weights kept in float")
    assert result.error(*_SAMPLES) <= 0.01


def test_counts_in_the_error_of_fp16(tmp_path):
    flags = ["--weight-bits", 8, "--target", "ort-cpu", "--max-error", 1e-4]
    assert quantize(tmp_path, _model(), *flags, samples=_SAMPLES).error(*_SAMPLES) <= 1e-4
    flags += ["--fp16", "--calibration", tmp_path / "samples"]
    command.run("optimize", tmp_path / "in.onnx", "-o", tmp_path / "half.onnx", *flags, status=1)


def test_keeps_nothing_under_a_loose_bound(tmp_path):
    result = quantize(tmp_path, _model(), "--int4", "--max-error", 0.5, samples=_SAMPLES)
    assert len(result.notes("weights quantized")) == 5


def test_says_how_close_it_got(tmp_path):
    source, output = tmp_path / "in.onnx", tmp_path / "out.onnx"
    onnx.save(_model(), source)
    flags = ["--calibration", write_samples(tmp_path / "samples", _SAMPLES), "--max-error", 1e-7]
    result = command.run("optimize", source, "-o", output, "--int4", *flags, status=1)
    assert "the closest is an error of " in result.stderr and "with 1 of 5 weights" in result.stderr
    assert not output.exists()


def test_judges_bf16_widened(tmp_path):
    quantize(tmp_path, _model(), "--int4", samples=_SAMPLES)
    flags = ["--int4", "--bf16", "--max-error", 0.01, "--calibration", tmp_path / "samples"]
    report = command.report("optimize", tmp_path / "in.onnx", "-o", tmp_path / "half.onnx", *flags)
    assert [it["subject"] for it in report["notes"] if "8 bits" in it["text"]] == ["w1", "w3"]


def test_samples_without_elements_prove_nothing(tmp_path):
    onnx.save(_model(), tmp_path / "in.onnx")
    samples = write_samples(tmp_path / "samples", [{"x": np.zeros((0, 64), "f")}])
    job = ["optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--int4"]
    done = command.run(*job, "--calibration", samples, "--max-error", 0.01, status=2)
    assert "no output that could be compared" in done.stderr


def test_a_random_output_is_named_as_the_cause(tmp_path):
    text = """g (float[N,64] x) => (float[N,64] y) {
        p = MatMul(x, w) noise = RandomNormalLike(p) y = Mul(p, noise) }"""
    onnx.save(build(text, {"w": normal(64, 64)}), tmp_path / "in.onnx")
    job = ["optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--int8"]
    samples = write_samples(tmp_path / "samples", _SAMPLES)
    done = command.run(*job, "--calibration", samples, "--max-error", 1e-4, status=1)
    assert "RandomNormalLike" in done.stderr
