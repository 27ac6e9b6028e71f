"""Uses each name of the Python module of release 0.1.0. Never edit this to follow a change."""

import copy
import re

import numpy as np
import onnx
import onnxmill
import pytest

W = np.random.default_rng(0).normal(size=(64, 64)).astype("f")


@pytest.fixture
def proto():
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["" : 18]>
        g (float[N, 64] x) => (float[N, 64] y) { y = MatMul (x, w) }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(W, "w"))
    return model


def test_every_kind_of_source(proto, tmp_path):
    path = tmp_path / "m.onnx"
    onnx.save(proto, path)
    for src in (path, str(path), path.read_bytes(), proto, onnxmill.load(src=path)):
        for model in (
            onnxmill.load(src, folder=tmp_path, temp_dir=tmp_path),
            onnxmill.optimize(src=src),
            onnxmill.convert(src=src, dst=tmp_path / "out.onnx"),
        ):
            assert isinstance(model, onnxmill.Model)
            np.testing.assert_array_equal(model.weights["w"], W)
        assert onnxmill.inspect(src=src)["nodes"] == 1
        assert onnxmill.verify(a=src, b=proto)


def test_a_model(proto, tmp_path):
    model = onnxmill.optimize(proto)
    assert model.report["after"]["nodes"] == 1
    assert list(model.weights) == ["w"] and len(model.weights) == 1 and "w" in model.weights
    for other in (copy.copy(model), copy.deepcopy(model)):
        other.weights["w"] = W.T
        assert not onnxmill.verify(model, other)
    assert model.save(path=tmp_path / "m.onnx", dry_run=True)["dry_run"]
    assert model.save(tmp_path / "m.onnx")["files"][0]["path"] == str(tmp_path / "m.onnx")
    assert model.to_proto() == model.to_proto(temp_dir=tmp_path) == onnx.load(tmp_path / "m.onnx")


def test_reports(proto, tmp_path):
    report = onnxmill.inspect(proto)
    assert isinstance(report, onnxmill.Report) and "MatMul" in str(report)
    assert dict(report.items())["operators"] == report.get("operators") == {"MatMul": 1}
    verification = onnxmill.verify(proto, proto)
    assert isinstance(verification, onnxmill.Verification) and verification["verdict"] == "match"
    report = onnxmill.train_artifacts(src=proto, dst=tmp_path, requires_grad=["w"], loss="mse")
    assert report["trained"] == ["w"]
    assert re.match(r"\d+\.\d+\.\d+", onnxmill.__version__)


def test_keywords_that_are_not_text(proto):
    calls = []
    model = onnxmill.optimize(
        proto,
        int8_static=True,
        fp16=False,
        target=None,
        opset=19,
        calibration=({"x": W} for _ in range(2)),
        data=[{"x": W}],
        verify=True,
        tolerance=0.5,
        input_shape={"x": ["rows", 64]},
        rename={"y": "z"},
        skip=[re.compile("^fuse")],
        progress=lambda activity, done, total: calls.append((activity, done, total)),
    )
    found = onnxmill.inspect(model)
    assert (found["inputs"][0]["type"], found["outputs"][0]["name"]) == ("float[rows,64]", "z")
    assert [type(it) for it in calls[0]] == [str, int, int]
    fixed = onnxmill.convert(proto, dim={"N": 3})
    assert onnxmill.inspect(fixed)["inputs"][0]["type"] == "float[3,64]"
