"""Runs the C++ examples, and the commands and the Python of the README."""

import os
import re
import shutil
import subprocess

import numpy as np
import onnx
import safetensors.numpy

from tests.support import command, exports, judge

EXAMPLES = command.ROOT / "examples"


def test_the_converter(tmp_path):
    rng = np.random.default_rng(0)
    shapes = {"0.weight": (64, 32), "0.bias": (64,), "2.weight": (5, 64), "2.bias": (5,)}
    w = {name: rng.normal(size=shape).astype("f") for name, shape in shapes.items()}
    safetensors.numpy.save_file(w, tmp_path / "w.safetensors")
    output = tmp_path / "out.onnx"
    subprocess.run(
        [EXAMPLES / "safetensors_converter", tmp_path / "w.safetensors", output], check=True
    )
    onnx.checker.check_model(output, full_check=True)
    x = rng.normal(size=(3, 32)).astype("f")
    expected = np.maximum(x @ w["0.weight"].T + w["0.bias"], 0) @ w["2.weight"].T + w["2.bias"]
    judge.assert_close(judge.session(output).run(None, {"x": x}), [expected], 2e-3)
    assert {it.data_type for it in onnx.load(output).graph.initializer} == {
        onnx.TensorProto.FLOAT16
    }


def test_the_custom_pass(tmp_path):
    (tmp_path / "in.onnxtxt").write_text("""<ir_version: 8, opset_import: ["" : 18]>
    g (float[N] x, float[N] other) => (float[N] y, float[N] near_miss) {
      s = Softplus (x)  t = Tanh (s)  y = Mul (t, x)  near_miss = Mul (other, t)
    }""")
    subprocess.run(
        [EXAMPLES / "custom_pass", tmp_path / "in.onnxtxt", tmp_path / "out.onnx"], check=True
    )
    assert judge.operators(onnx.load(tmp_path / "out.onnx")) == {
        "Mish": 1,
        "Softplus": 1,
        "Tanh": 1,
        "Mul": 1,
    }
    assert len((EXAMPLES / "custom_pass.cc").read_text().splitlines()) < 40


def test_the_readme(tmp_path, monkeypatch):
    """The test run itself stands for the line that starts it, and tests/package for pip's."""
    readme = (command.ROOT / "README.md").read_text()
    for folder in ("models", "export", "samples"):
        (tmp_path / folder).mkdir()
    for place, name in {"model": "bert", "models/a": "bert", "export/model": "llama"}.items():
        shutil.copyfile(exports.path(name), tmp_path / f"{place}.onnx")
    sample = exports.feeds(judge.session(exports.path("bert")), 2, 8, "none", 0)
    np.savez(tmp_path / "samples/0.npz", **sample)
    (tmp_path / "testdata").symlink_to(command.TESTDATA)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{command.BINARY.parent}:{os.environ['PATH']}")

    shell = "".join(re.findall(r"```sh\n(.*?)```", readme, re.S))
    lines = shell.replace("./bazelw run //cli:onnxmill --", "onnxmill").splitlines()
    ours = [it for it in lines if it.startswith("onnxmill ")]
    assert len(ours) > 5 and all(
        it in ours or it.startswith(("./bazelw test //...", "pip install .")) for it in lines
    )
    for line in ours:
        subprocess.run(line, shell=True, check=True)
    (script,) = re.findall(r"```python\n(.*?)```", readme, re.S)
    shutil.rmtree("out")
    exec(script, {})
    onnx.checker.check_model("out/model.onnx")
