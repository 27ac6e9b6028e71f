"""No name in a model can drive a terminal or forge a line."""

import re

import numpy as np
import onnx
import pytest

from tests.support import command

EVIL = "\x1b[2J\nforged\r\x07\x9b\u202e"


def save(path, nodes):
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["" : 18, "example" : 1]>'
        f"g (float[N, 64] x) => (float[N, 64] y) {{ {nodes} }}"
    )
    graph = model.graph
    weight = np.random.default_rng(0).normal(size=(64, 64)).astype("f")
    graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    model.producer_name = EVIL
    onnx.helper.set_model_props(model, {EVIL: EVIL})
    for value in (*graph.input, *graph.output, *graph.initializer):
        value.name += EVIL
    graph.input[0].type.tensor_type.shape.dim[0].dim_param = EVIL
    for index, node in enumerate(graph.node):
        node.name = f"{index}{EVIL}"
        node.op_type += EVIL if node.domain else ""
        for names in (node.input, node.output):
            names[:] = [it + EVIL for it in names]
    onnx.save(model, path)


def assert_escaped(text):
    assert "\\x1b[2J" in text.replace("\\\\", "\\").replace("\\[", "[")
    assert not re.search("[\0-\t\x0b-\x1f\x7f-\x9f\u202e]|\nforged", text)


@pytest.mark.parametrize(
    "line",
    [
        "inspect good.onnx",
        "verify good.onnx other.onnx",
        "verify good.onnx foreign.onnx",
        "optimize good.onnx -o out.onnx --int8 --verify --tolerance=1 --log-level=debug",
        "optimize good.onnx -o out.onnx --outputs=absent",
        "optimize foreign.onnx -o out.onnx --verify",
        "optimize broken.onnx -o out.onnx",
        "zoo . --fp16 --tolerance=0",
        "train-artifacts foreign.onnx -o out --requires-grad=w --loss=mse",
    ],
)
def test_on_the_terminal(line, tmp_path):
    save(tmp_path / "good.onnx", "h = MatMul (x, w)  y = Relu (h)")
    save(tmp_path / "other.onnx", "y = Neg (x)")
    save(tmp_path / "foreign.onnx", "h = MatMul (x, w)  y = example.Op (h)")
    save(tmp_path / "broken.onnx", "y = Neg (nowhere)")
    done = command.run(*line.split(), status=None, cwd=tmp_path)
    assert_escaped(done.stdout + done.stderr)


def test_in_a_reproducer_and_a_report(tmp_path):
    save(tmp_path / "m.onnx", "h = MatMul (x, w)  y = Relu (h)")
    line = "optimize m.onnx -o out.onnx --fp16 --verify --tolerance=0 --report=report.md"
    assert_escaped(command.run(*line.split(), status=1, cwd=tmp_path).stderr)
    (readme,) = tmp_path.glob("out.onnx.repro/*/README.txt")
    for path in (readme, tmp_path / "report.md"):
        assert_escaped(path.read_text())
