"""The files that pinned cases name. Add to them; a change would alter what those cases mean."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import onnx

from tests.support.command import TESTDATA

_MODEL = """<ir_version: 10, opset_import: ["" : 18], producer_name: "pin",
    metadata_props: ["author" : "someone"]>
model (float[N, 64] x, float[64] bias) => (float[N, 64] y) {
  h = MatMul (x, w)
  same = Identity (h)
  shifted = Add (same, bias)
  r = Relu (shifted)
  t = Transpose (v)
  logits = MatMul (r, t)
  y = Softmax (logits)
}"""
_HEADER = '<ir_version: 9, opset_import: ["" : 18, "example" : 1]>'
_SMALL_MODELS = {
    "abs": "y = Abs (x)",
    "neg": "y = Neg (x)",
    "unknown": "y = example.Unknown (x)",
    "mixed": "h = Cast <to = 10> (x)  f = Cast <to = 1> (h)  r = Relu (f)  y = Identity (r)",
}


def _model(weights: dict[str, np.ndarray]) -> onnx.ModelProto:
    model = onnx.parser.parse_model(_MODEL)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(it, n) for n, it in weights.items())
    for node in model.graph.node:
        node.metadata_props.add(key="pkg.torch.onnx.stack_trace", value="A long trace. " * 100)
    return model


def write_inputs(folder: Path) -> None:
    random = np.random.default_rng(0)
    w, v = (random.normal(size=(2, 64, 64)) / 8).astype("f")
    model = _model({"w": w, "v": v, "bias": w[0]})
    onnx.save(model, folder / "model.onnx")
    onnx.save(_model({"w": w, "v": w, "bias": w[0]}), folder / "twins.onnx")
    onnx.save(model, folder / "absent.onnx", save_as_external_data=True, location="absent.data")
    (folder / "absent.data").unlink()
    for name, nodes in _SMALL_MODELS.items():
        text = f"{_HEADER} g (float[N, 4] x) => (float[N, 4] y) {{ {nodes} }}"
        (folder / f"{name}.onnxtxt").write_text(text)
    shutil.copyfile(TESTDATA / "exports/tiny_bert.onnx", folder / "bert.onnx")
    for name in ("checkpoint", "trainable.onnx"):
        shutil.copyfile(TESTDATA / "release" / name, folder / name)
    doubled = "g (float[N, 4] x) => (float[M, 4] y) { y = Concat <axis = 0> (x, x) }"
    (folder / "doubled.onnxtxt").write_text(f"{_HEADER} {doubled}")
    (folder / "junk.onnx").write_text("not a model")

    for name in ("models", "spoilt", "samples", "sets/test_data_set_0"):
        (folder / name).mkdir(parents=True)
    shutil.copyfile(folder / "model.onnx", folder / "models/a.onnx")
    for name in ("model.onnx", "junk.onnx"):
        shutil.copyfile(folder / name, folder / "spoilt" / name)
    (folder / "models/config.json").write_text("{}")
    x = random.normal(size=(16, 64)).astype("f")
    np.savez(folder / "samples/0.npz", x=x)
    onnx.save_tensor(onnx.numpy_helper.from_array(x), folder / "sets/test_data_set_0/input_0.pb")
    entry = {"path": "model.onnx", "name": "half", "options": {"fp16": True}, "tolerance": 0.1}
    models = ["abs.onnxtxt", "bert.onnx", entry]
    manifest = {"version": 1, "options": {"target": "ort-cpu"}, "models": models}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    libraries = Path(os.environ["ONNXMILL_BUILD_LIBRARIES"])
    (folder / "runtime.so").symlink_to(libraries / "lib/libonnxruntime.so.1")
