import re
import shutil

import numpy as np
import onnx
import pytest

from tests.support import command, exports


def save(text, path, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 18]> {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in weights.items())
    onnx.save(model, path)
    return path


def test_an_operator_that_was_made_slow_is_at_the_top(tmp_path):
    """It sorts a million numbers, where the others touch a few."""
    text = """g (float[4] x) => (float[1] y, float[4] z)
    <int64[1] many = {250000}, int64[1] all = {1000000}> {
      ["/net/block.0/Tile"] wide = Tile (x, many)
      ["/net/block.0/sorter/TopK"] sorted, order = TopK (wide, all)
      ["/net/head/ReduceMax"] y = ReduceMax (sorted)
      ["/net/head/Tanh"] z = Tanh (x)
    }"""
    (profile,) = command.report("profile", save(text, tmp_path / "m.onnx"))["models"]
    assert profile["operators"][0]["name"] == "TopK"
    assert profile["modules"][0]["name"] == "net/block.*/sorter"
    for part in ("operators", "modules"):
        assert sum(it["seconds"] for it in profile[part]) == pytest.approx(profile["seconds"])


def test_a_loop_does_not_count_its_body_again(tmp_path):
    text = """g (float[256,256] x) => (float[256,256] y) <int64 trips = {8}, bool on = {1}> {
      y = Loop (trips, on, x) <body = b (int64 i, bool go, float[256,256] v) =>
        (bool again, float[256,256] next) { again = Identity (go)  next = MatMul (v, x) }>
    }"""
    (profile,) = command.report("profile", save(text, tmp_path / "m.onnx"))["models"]
    assert profile["operators"][0]["name"] == "MatMul"
    assert (profile["unsized_nodes"], profile["runs"]) == (1, 1)


def test_arithmetic_bytes_and_the_peak(tmp_path):
    text = "g (float[N,8] x) => (float[N,32] y) { p = MatMul (x, w)  y = Relu (p) }"
    path = save(text, tmp_path / "m.onnx", w=np.ones((8, 32), "f"))
    (profile,) = command.report("profile", path, "--dim", "N=100")["models"]
    assert profile["inputs"] == {"x": "float[100,8]"}
    assert profile["work"][0] == {
        "name": "MatMul",
        "nodes": 1,
        "operations": 2 * 100 * 8 * 32,
        "bytes_moved": 4 * (100 * 8 + 8 * 32 + 100 * 32),
    }
    assert (profile["weight_bytes"], profile["peak_activation_bytes"]) == (1024, 2 * 4 * 100 * 32)


def test_modules_come_from_the_metadata_of_torch_export(tmp_path):
    path = save("g (float[4] x) => (float[4] y) { [node_tanh] y = Tanh (x) }", tmp_path / "m.onnx")
    model = onnx.load(path)
    scopes = "['', 'h.10', 'h.10.mlp', 'tanh']"
    model.graph.node[0].metadata_props.add(key="pkg.torch.onnx.name_scopes", value=scopes)
    onnx.save(model, path)
    assert command.report("profile", path)["models"][0]["modules"][0]["name"] == "h.*.mlp"


def test_two_models_side_by_side(tmp_path):
    fused = tmp_path / "fused.onnx"
    command.run("optimize", exports.path("bert"), "-o", fused, "--target", "ort-cpu")
    a, b = command.report("profile", exports.path("bert"), fused)["models"]
    assert a["inputs"] == b["inputs"]
    assert "Softmax" in {it["name"] for it in a["operators"]} - {
        it["name"] for it in b["operators"]
    }
    assert any("layer" in it["name"] for it in a["modules"])
    assert "B share" in command.run("profile", exports.path("bert"), fused).stdout


def test_a_model_that_does_not_run_says_why(tmp_path):
    text = '<ir_version: 10, opset_import: ["" : 18, "mine" : 1]> '
    (tmp_path / "m.onnxtxt").write_text(
        text + "g (float[2] x) => (float[2] y) { y = mine.Odd (x) }"
    )
    assert "Odd" in command.run("profile", tmp_path / "m.onnxtxt", status=3).stderr
    report = command.report(
        "optimize", tmp_path / "m.onnxtxt", "-o", tmp_path / "o.onnx", "--latency"
    )
    assert report["latency_after_seconds"] is None and "--latency" in report["warnings"][-1]


def test_optimize_gives_the_latency_before_and_after_also_in_place(tmp_path):
    path = tmp_path / "m.onnx"
    command.run("convert", exports.path("bert"), "-o", path, "--external-data", "always")
    report = command.report("optimize", path, "-o", path, "--int8", "--latency")
    assert report["latency_before_seconds"] > 0 and report["latency_after_seconds"] > 0
    renamed = command.report("optimize", path, "-o", path, "--rename=input_ids=ids", "--latency")
    assert renamed["latency_before_seconds"] > 0
    assert command.report("optimize", path, "-o", path)["latency_after_seconds"] is None


def test_the_page_of_a_folder_has_the_latencies(tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("bert", "vit"):
        shutil.copy(exports.path(name), tmp_path / "in")
    flags = ["--latency", "--report", tmp_path / "r.html"]
    command.run("optimize", tmp_path / "in", "-o", tmp_path / "out", *flags)
    assert len(re.findall(r"[\d.]+ ms", (tmp_path / "r.html").read_text())) == 4
