"""--target ort-web, on the WebGPU provider over a software GPU."""

import numpy as np
import onnx
import pytest

from tests.passes.generation import support as generation
from tests.runtimes import checks, runtimes
from tests.support import command, exports, judge
from tests.training import support


def runs_of(name):
    session = judge.session(exports.path(name))
    return [exports.feeds(session, *it) for it in [(2, 40, "right", 0), (2, 3, "left", 4)]]


@pytest.mark.parametrize("precision", ["fp32", "q4f16"])
@pytest.mark.parametrize("name", [*exports.TRANSFORMERS, "resnet"])
def test_export(name, precision, tmp_path):
    report = checks.check(exports.path(name), runs_of(name), "ort-web", precision, tmp_path)
    assert report["warnings"] == []


@pytest.mark.parametrize("precision", ["fp16", "q4"])
def test_other_precisions(precision, tmp_path):
    checks.check(exports.path("llama"), runs_of("llama"), "ort-web", precision, tmp_path)


def test_a_model_that_was_fused_for_a_cpu(tmp_path):
    fused = tmp_path / "fused.onnx"
    command.run("optimize", exports.path("bert"), "-o", fused, "--target", "ort-cpu")
    assert {"Attention", "EmbedLayerNormalization"} <= set(runtimes.run("webgpu", fused, []).on_cpu)
    listed = command.report("inspect", fused, "--target", "ort-web")["obstacles"]
    assert {it["operator"].split(".")[-1] for it in listed} >= {
        "Attention",
        "EmbedLayerNormalization",
    }
    checks.check(fused, runs_of("bert"), "ort-web", "fp32", tmp_path)


@pytest.mark.parametrize("family", ["gemma2", "mistral"])
def test_generation_with_padding_on_the_left(family, tmp_path):
    source, output = command.TESTDATA / "decoders" / f"tiny_{family}.onnx", tmp_path / "out.onnx"
    command.run("optimize", source, "-o", output, "--target", "ort-web", "--for-generation")
    prompts = [list(range(3, 43)), *generation.PROMPTS]
    runs, expected = generation.steps_with_left_padding(source, output, prompts, 2)
    outcome = runtimes.run("webgpu", output, runs)
    assert not {"MatMul", "Softmax", "RotaryEmbedding"} & set(outcome.on_cpu)
    judge.assert_close([it[0] for it in outcome.outputs], expected, 1e-4)


def test_fused_attention_is_still_wrong_from_32_queries_on(tmp_path):
    """When this fails, `ort-web` may keep attention fused."""
    text = """<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
    g (float[1,S,32] x) => (float[1,S,32] y) {
      y = com.microsoft.MultiHeadAttention<num_heads = 2> (x, x, x)
    }"""
    path = tmp_path / "in.onnx"
    onnx.save(onnx.parser.parse_model(text), path)
    runs = [{"x": np.random.default_rng(0).random((1, it, 32), np.float32)} for it in (31, 32)]
    actual, expected = runtimes.run("webgpu", path, runs).outputs, checks.run_on_cpu(path, runs)
    assert judge.relative_error(actual[0], expected[0]) < 1e-5
    assert judge.relative_error(actual[1], expected[1]) > 1e-3


def test_a_cubic_resize_in_half_precision(tmp_path):
    text = """g (float[1,2,3,3] x) => (float[1,2,5,5] y) <int64[4] s = {1, 2, 5, 5}, float[5,5] w> {
      r = Resize<mode="cubic"> (x, , , s)  y = MatMul (r, w)
    }"""
    onnx.save(support.model(text), tmp_path / "in.onnx")
    runs = [{"x": np.arange(18, dtype="f").reshape(1, 2, 3, 3)}]
    checks.check(tmp_path / "in.onnx", runs, "ort-web", "fp16", tmp_path)


def test_an_if_of_integers_is_warned_of_while_the_runtime_loses_its_result(tmp_path):
    text = """g (float[N] x, bool c) => (int64[N] y) {
      v = Cast<to=7> (x)
      r = If (c) <then_branch = a () => (int64[N] p) { p = Abs (v) },
                  else_branch = b () => (int64[N] q) { q = Neg (v) }>
      y = Add (r, r)
    }"""
    source = tmp_path / "in.onnx"
    onnx.save(support.model(text), source)
    report = command.report("optimize", source, "-o", source, "--target", "ort-web")
    assert "may give zeros" in report["warnings"][0]
    outcome = runtimes.run("webgpu", source, [{"x": np.ones(2, "f"), "c": np.array(True)}])
    assert outcome.outputs[0][0].tolist() == [0, 0]
