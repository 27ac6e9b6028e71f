"""`onnxmill inspect`."""

import pytest
from onnx import helper

from tests.io import models
from tests.io.models import save, save_external
from tests.support.command import TESTDATA, report, run


@pytest.fixture
def model():
    weights = [models.weight(name, 1000, seed) for name, seed in (("a", 1), ("b", 2), ("twin", 1))]
    nodes = [
        models.constant("c", 1000),
        helper.make_node("Mul", ["b", "b"], ["d"], "/encoder/layer.0/dense/Mul"),
    ]
    nodes[1].doc_string = "d" * 3000
    return models.model_of(
        1000, ["a", "twin", "c", "d"], nodes, [*weights, models.weight("big", 5000)]
    )


def test_the_bytes_add_up(tmp_path, model):
    found = report("inspect", save(model, tmp_path / "m.onnx"))
    sizes = found["bytes"]
    assert (sizes["weights"], sizes["constants"], sizes["duplicates"]) == (32_000, 4000, 4000)
    assert 3000 < sizes["metadata"] < 3020
    parts = sum(sizes[kind] for kind in ("weights", "constants", "metadata", "structure"))
    assert sizes["files"] == model.ByteSize()
    assert 0 <= sizes["files"] - parts < 40
    assert found["inputs"] == [{"name": "x", "type": "float[1000]", "has_default": False}]
    assert found["operators"] == {"Constant": 1, "Mul": 1, "Sum": 1}
    assert found["duplicates"] == [{"names": ["a", "twin"], "wasted_bytes": 4000}]
    assert [it["name"] for it in found["tensors"]] == ["big", "a", "b", "twin", "c"]
    assert found["tensors"][2]["uses"] == 2
    assert "encoder.layer.0.dense" in found["tensors"][2]["aliases"]


def test_the_text_has_every_section_and_no_control_characters(tmp_path, model):
    model.graph.initializer[3].name = "big\x1b[2J"
    text = run("inspect", save(model, tmp_path / "m.onnx")).stdout
    for part in ("ai.onnx 18", "float[1000]", "Constants", "metadata", "structure", "a, twin"):
        assert part in text
    assert "\x1b" not in text


def test_tensors_that_share_a_range_count_once(tmp_path, model):
    run("convert", save(model, tmp_path / "m.onnx"), "-o", tmp_path / "out", "--share-weights")
    found = report("inspect", tmp_path / "out" / "m.onnx")
    assert (found["bytes"]["weights"], found["duplicates"]) == (28_000, [])


@pytest.mark.parametrize("kept", [None, 5000])
def test_the_data_file_may_be_absent_or_short(tmp_path, model, kept):
    source, data = save_external(model, tmp_path / "m.onnx"), tmp_path / "m.onnx.data"
    if kept:
        data.write_bytes(data.read_bytes()[:kept])
    else:
        data.unlink()
    found = report("inspect", source)
    assert (found["bytes"]["weights"], found["absent_files"]) == (32_000, [str(data)])
    assert "missing or incomplete" in run("inspect", source).stderr


def test_a_real_export_and_a_missing_file(tmp_path):
    assert "MatMul" in run("inspect", TESTDATA / "exports" / "tiny_bert.onnx").stdout
    run("inspect", tmp_path / "none.onnx", status=3)
