"""Whole export folders, each model with samples of its own."""

import json
import shutil

import numpy as np
import onnx
import pytest

from tests.check.texts import write
from tests.support.command import report, run


def save(path, name, width, factor=1):
    graph = (
        f"g (float[{name}s, {width}] {name}) => (float[{name}s, 8] y) {{ y = MatMul({name}, w) }}"
    )
    model = onnx.parser.parse_model(write(path, graph).read_text())
    weight = factor * np.random.default_rng(0).standard_normal((width, 8), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    onnx.save(model, path)


@pytest.fixture(autouse=True)
def top(tmp_path, monkeypatch):
    """Four models that take different inputs, with their samples in each kind of subfolder."""
    monkeypatch.chdir(tmp_path)
    for model, samples, name, width in [
        ("encoder", "encoder", "sound", 16),
        ("onnx/decoder", "decoder", "token", 24),
        ("unet/model", "unet", "latent", 32),
        ("vae/model", "vae/model", "pixel", 40),
    ]:
        save(tmp_path / f"a/{model}.onnx", name, width)
        (tmp_path / "data" / samples).mkdir(parents=True)
        array = np.random.default_rng(1).standard_normal((5, width), np.float32)
        np.savez(tmp_path / "data" / samples / "0.npz", **{name: array})
    shutil.copytree("a", "b")
    return tmp_path


def verdicts(*arguments, status):
    result = json.loads(run("verify", *arguments, "--json", status=status).stdout)
    return result, [it["verdict"] for it in result["models"]]


@pytest.mark.parametrize("flags", [[], ["--share-weights"]])
def test_each_model_is_calibrated_and_verified_on_its_own_samples(flags):
    options = ["--int8-static", "--min-elements", 0, "--calibration", "data", *flags]
    models = report("optimize", "a", "-o", "a/small", *options, "--verify", "--data", "data")
    expected = [[f"data/{it}/0.npz"] for it in ("encoder", "decoder", "unet", "vae/model")]
    assert [it["verification"]["samples"] for it in models["models"]] == expected
    assert all("QuantizeLinear" in it["after"]["operators"] for it in models["models"])
    result = report("verify", "a", "a/small", "--data", "data")
    assert [it["samples"] for it in result["models"]] == expected
    assert [it["precision"] for it in result["models"]] == ["int8"] * 4


def test_the_verdict_of_a_folder_is_its_worst(top):
    assert run("verify", "a", "b").stdout.endswith("4 models match\n")
    (top / "b/encoder.onnx").write_text("<html>")
    assert verdicts("a", "b", status=3)[1] == ["inconclusive", "match", "match", "match"]
    save(top / "b/unet/model.onnx", "latent", 32, factor=2)
    (top / "b/vae/model.onnx").rename(top / "b/vae/other.onnx")
    result, each = verdicts("a", "b", "--report", "r.md", status=1)
    assert each == ["inconclusive", "match", "mismatch", "mismatch"]
    assert result["reason"].startswith("unet/model.onnx: output 'y'")
    assert result["notes"] == ["vae/other.onnx is only in b"]
    assert "missing from b" in (top / "r.md").read_text()


def test_a_pinned_size_holds_for_the_models_that_have_it():
    models = report("verify", "a", "b", "--dim", "tokens=9")["models"]
    assert all("tokens=9" in it for it in models[1]["samples"])
    assert "'nothing'" in run("verify", "a", "b", "--dim", "nothing=9", status=2).stderr


def test_bad_requests(top):
    assert "two folders" in run("verify", "a", "b/encoder.onnx", status=2).stderr
    assert "no .onnx file" in run("verify", "data", "b", status=3).stderr
    assert "no .onnx file" in run("inspect", "data", status=3).stderr
    (top / "r.json").symlink_to("data/unet/0.npz")
    for job in ["verify", "a", "b"], ["optimize", "a", "-o", "b", "--verify"]:
        assert "a sample" in run(*job, "--data", "data", "--report", "r.json", status=2).stderr


def test_inspect_shows_each_model():
    first, *others = report("inspect", "a")["models"]
    assert first == {**report("inspect", "a/encoder.onnx"), "path": "encoder.onnx"}
    assert [it["path"] for it in others] == [
        "onnx/decoder.onnx",
        "unet/model.onnx",
        "vae/model.onnx",
    ]
    assert run("inspect", "a/unet/model.onnx").stdout in run("inspect", "a").stdout
