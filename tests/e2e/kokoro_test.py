"""Kokoro, a speech synthesizer, in float16 and in 8 bits. Outside the default run, as a download:

./bazelw build //cli:onnxmill && tools/models/python -m pytest tests/e2e/kokoro_test.py

Seeded style vectors stand in for its voice files, so the audio is louder and rougher than speech.
"""

import json

import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download

from tests.bench import harness
from tests.passes.precision import support
from tests.support import command, judge
from tools import models

# "Yes", "no", "stop", "hello" and so on, in the model's phonemes.
PHRASES = [
    *("jˈɛs.", "nˈO.", "stˈɑp!", "həlˈO.", "θˈæŋks.", "ʃˈʊɹ.", "wˈI?", "ɡʊd nˈIt.", "sˈɪks."),  # noqa: RUF001
    *("kˈʌm ɪn.", "plˈiz.", "nˈɑt jˈɛt.", "hˈu?", "sˈɑɹi.", "fˈIv.", "ɡˈO ˈɑn.", "wˈAt!"),  # noqa: RUF001
    *("tˈu lˈAt.", "ˈI sˈi.", "ʧˈɪɹz!"),  # noqa: RUF001
]
PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "LSTM", "MatMul")


@pytest.fixture(scope="module")
def samples():
    tokenizer = json.loads(models.path("kokoro").with_name("tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    return [
        {
            "input_ids": np.array([[0, *(ids[it] for it in phrase), 0]]),
            "style": models.feeds("kokoro", 1, 1, seed=seed)["style"],
            "speed": np.float32([1.5]),
        }
        for seed, phrase in enumerate(PHRASES)
    ]


def speak(path, samples):
    session = judge.session(path, optimized=True)
    return [session.run(None, feeds)[0][0] for feeds in samples]


@pytest.fixture(scope="module")
def originals(samples):
    return speak(models.path("kokoro"), samples)


def levels(audio):
    """In decibels, for frames of 43 ms and for bands that widen with the frequency."""
    frames = np.lib.stride_tricks.sliding_window_view(audio.astype(np.float64), 1024)[::256]
    power = np.abs(np.fft.rfft(frames * np.hanning(1024))) ** 2
    edges = np.unique(np.geomspace(2, 512, 32).astype(int))[:-1]
    return 10 * np.log10(np.add.reduceat(power, edges, axis=1) + 1e-12)


def spectral_distance(audio, original):
    """Waveforms can't be compared, since the least change of pitch shifts every later phase. A
    rounded duration may also differ by a frame, so only the common length counts."""
    length = min(len(audio), len(original))
    return np.abs(levels(audio[:length]) - levels(original[:length])).mean()


@pytest.mark.parametrize("calibrated", [False, True], ids=["plain", "calibrated"])
def test_fp16_gives_finite_audio(calibrated, samples, originals, tmp_path):
    output, flags = tmp_path / "model.onnx", ["--fp16"]
    if calibrated:
        (tmp_path / "samples").mkdir()
        for index, feeds in enumerate(samples[:2]):
            np.savez(tmp_path / "samples" / f"{index}.npz", **feeds)
        flags += ["--calibration", tmp_path / "samples"]
    command.run("optimize", models.path("kokoro"), "-o", output, *flags)
    onnx.checker.check_model(output, full_check=True)

    spoken = speak(output, samples)
    assert [
        it for it, audio in zip(PHRASES, spoken, strict=True) if not np.isfinite(audio).all()
    ] == []
    distance = np.mean(list(map(spectral_distance, spoken, originals)))
    result = onnx.load(output)
    half, every = support.operators_in(result, support.FLOAT16), judge.operators(result)
    converted, products = (sum(counts[it] for it in PRODUCTS) for counts in (half, every))
    size = output.stat().st_size / models.path("kokoro").stat().st_size
    print(f"{distance:.2f} dB off; {converted} of {products} products in float16; size {size:.1%}")
    assert distance < 4.5
    assert converted >= 0.95 * products
    assert size < 0.51


def test_8_bits_are_smaller_and_closer_than_the_publishers(samples, originals, tmp_path):
    ours = tmp_path / "model.onnx"
    command.run(
        "optimize", models.path("kokoro"), "-o", ours, "--weight-bits", 8, "--target", "ort-cpu"
    )
    theirs = hf_hub_download(models.ENTRIES["kokoro"].repo, "onnx/model_quantized.onnx")
    our_distance, their_distance = (
        np.mean(list(map(spectral_distance, speak(it, samples[:8]), originals)))
        for it in (ours, theirs)
    )
    times = harness.latencies(
        {"ours": ours, "original": models.path("kokoro")}, samples[0], rounds=7
    )
    size = ours.stat().st_size / harness.MIB
    print(
        f"{size:.1f} MiB; {our_distance:.2f} dB off, against {their_distance:.2f}; "
        f"{times['ours'] / times['original']:.2f} times the original's time"
    )
    assert size <= 88 and our_distance < their_distance
