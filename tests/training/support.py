import importlib
import sys
import types

import numpy as np
import onnx

from tests.support import command

MLP = """g (float[N,4] x) => (float[N,3] y)
    <float[4,8] w1, float[8] b1, float[8,3] w2, float[3] b2> {
  p = MatMul (x, w1)
  q = Add (p, b1)
  hidden = Tanh (q)
  y = Gemm (hidden, w2, b2)
}"""


def distinct_values(shape, rng):
    """At least 0.05 apart, and away from 0, so that a small step crosses no kink."""
    count = int(np.prod(shape))
    grid = (np.arange(count) - count // 2 + 0.5) * max(0.05, min(0.45, 3 / count))
    return rng.permutation(grid).reshape(shape).astype(np.float32)


def model(text, opset=18):
    """A value that is declared but not computed becomes a weight; names that start with `pos` get
    positive ones."""
    result = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : {opset}]> {text}')
    rng = np.random.default_rng(0)
    for index, value in enumerate(result.graph.value_info):
        values = distinct_values([it.dim_value for it in value.type.tensor_type.shape.dim], rng)
        values = np.abs(values) + 0.5 if value.name.startswith("pos") else values * (1 + index / 5)
        result.graph.initializer.append(
            onnx.numpy_helper.from_array(np.asarray(values, "f"), value.name)
        )
    result.graph.ClearField("value_info")
    return result


def weights(proto):
    return {it.name: onnx.numpy_helper.to_array(it) for it in proto.graph.initializer}


def generate(proto, folder, *flags, status=0):
    """Trains every weight with an MSE loss, unless the flags say otherwise."""
    onnx.save(proto, folder / "in.onnx")
    trained = [] if "--requires-grad" in flags else ["--requires-grad", ".*"]
    arguments = [folder / "in.onnx", "-o", folder / "out", "--loss", "mse", *trained, *flags]
    return command.run("train-artifacts", *arguments, status=status)


def training_api() -> types.ModuleType:
    """onnxruntime.training.api, without its siblings, which import torch."""
    for sibling in ("amp", "artifacts", "optim", "ortmodule"):
        name = f"onnxruntime.training.{sibling}"
        sys.modules[name] = types.ModuleType(name)
    return importlib.import_module("onnxruntime.training.api")
