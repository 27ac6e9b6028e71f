"""--target openvino, in OpenVINO's CPU plugin."""

import numpy as np
import onnx
import pytest

from tests.passes.generation import support as generation
from tests.runtimes import checks, runtimes
from tests.support import command, exports, judge
from tests.training import support


def runs_of(name):
    session = judge.session(exports.path(name))
    return [exports.feeds(session, *it) for it in [(2, 6, "right", 0), (2, 3, "left", 4)]]


@pytest.mark.parametrize("precision", checks.PRECISIONS)
@pytest.mark.parametrize("name", [*exports.TRANSFORMERS, "resnet"])
def test_export(name, precision, tmp_path):
    report = checks.check(exports.path(name), runs_of(name), "openvino", precision, tmp_path)
    assert report["warnings"] == []


def test_the_merged_decoder_needs_the_target():
    with pytest.raises(runtimes.RuntimeFailure, match="dynamic rank"):
        runtimes.run("openvino", exports.path("whisper_merged"), [])


@pytest.mark.parametrize(
    "flags",
    [
        "--opset 23",
        "--int8",
        "--int8-static --calibration",
        "--weight-bits 8",
        # The tiny models' rows have 32 and 64 elements, so these blocks do not divide them.
        "--int4 --block-size 128",
        "--int4 --block-size 16 --asymmetric",
    ],
)
@pytest.mark.parametrize("name", ["bert", "gpt2"])
def test_other_forms_run_as_in_onnx_runtime(name, flags, tmp_path):
    runs, output = runs_of(name), tmp_path / "out.onnx"
    np.savez(tmp_path / "sample.npz", **runs[0])
    flags = [*flags.split(), *([tmp_path / "sample.npz"] if "calibration" in flags else [])]
    flags += ["--target", "openvino", "--min-elements", 0]
    assert command.report("optimize", exports.path(name), "-o", output, *flags)["warnings"] == []
    actual = runtimes.run("openvino", output, runs).outputs
    assert checks.worst_error(actual, checks.run_on_cpu(output, runs), runs) < 0.05


@pytest.mark.parametrize("flags", ["", "--int4 --min-elements 0"])
def test_a_model_that_was_built_for_generation(flags, tmp_path):
    built, output = tmp_path / "built.onnx", tmp_path / "out.onnx"
    command.run("optimize", exports.path("llama"), "-o", built, "--for-generation", *flags.split())
    command.run("optimize", built, "-o", output, "--target", "openvino")
    session = judge.session(built)
    feeds = generation.empty_caches(session, 1, 0)
    feeds |= {"input_ids": np.array([[5, 9, 14]]), "attention_mask": np.ones((1, 3), np.int64)}
    step = dict(zip(feeds, session.run(None, feeds)[1:], strict=False))
    step |= {"input_ids": np.array([[7]]), "attention_mask": np.ones((1, 4), np.int64)}
    runs = [feeds, step]
    actual = runtimes.run("openvino", output, runs).outputs
    assert checks.worst_error(actual, checks.run_on_cpu(built, runs), runs) < (
        0.04 if flags else 1e-4
    )


def test_blocks_that_it_refuses_are_named(tmp_path):
    model = tmp_path / "standard.onnx"
    command.run(
        "optimize",
        exports.path("bert"),
        "-o",
        model,
        "--int4",
        "--block-size=128",
        "--min-elements=0",
    )
    with pytest.raises(runtimes.RuntimeFailure):
        runtimes.run("openvino", model, [])
    (listed,) = command.report("inspect", model, "--target", "openvino")["obstacles"]
    assert listed["operator"] == "DequantizeLinear"


TWO_RANKS = """g (float[N,3] x, bool c) => (float[] y) <int64[1] front = {0}, float[2,1,3] w> {
  r = If (c) <then_branch = t () => (float[] p) { p = Unsqueeze (x, front) },
              else_branch = e () => (float[] q) { q = Neg (x) }>
  a = Abs (r)
  %s
}"""


def test_branches_whose_ranks_agree_after_a_broadcast(tmp_path):
    onnx.save(support.model(TWO_RANKS % "y = Mul (a, w)"), tmp_path / "in.onnx")
    runs = [{"x": np.ones((4, 3), "f"), "c": np.array(it)} for it in (False, True)]
    report = checks.check(tmp_path / "in.onnx", runs, "openvino", "fp32", tmp_path)
    assert report["warnings"] == [] and report["after"]["operators"]["Mul"] == 2


def test_branches_whose_result_has_two_users_stay(tmp_path):
    onnx.save(support.model(TWO_RANKS % "y = Mul (a, r)"), tmp_path / "in.onnx")
    report = command.report(
        "optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--target=openvino"
    )
    assert report["after"]["operators"]["Abs"] == 1 and "same known rank" in report["warnings"][0]


def test_a_quantized_weight_times_constants(tmp_path):
    text = """g (float[8,32] x) => (float[8,32] y) <float[8,32] c, float[32] pos, float[32,32] w> {
      n = LayerNormalization (c, pos)  p = MatMul (n, w)  q = MatMul (x, w)  y = Add (p, q)
    }"""
    onnx.save(support.model(text), tmp_path / "in.onnx")
    report = checks.check(
        tmp_path / "in.onnx", [{"x": np.ones((8, 32), "f")}], "openvino", "q4", tmp_path
    )
    assert [report["after"]["operators"][it] for it in ("Einsum", "MatMul")] == [1, 1]


def test_indices_that_come_from_an_if(tmp_path):
    text = """g (float[N,3] x, int64[N,3] i, bool c) => (float[N,3] y) {
      at = If (c) <then_branch = t () => (int64[N,3] p) { p = Abs (i) },
                   else_branch = e () => (int64[N,3] q) { q = Neg (i) }>
      y = GatherElements<axis=1> (x, at)
    }"""
    onnx.save(support.model(text), tmp_path / "in.onnx")
    feeds = {"x": np.arange(6, dtype="f").reshape(2, 3), "i": np.array([[2, 0, 1], [1, 1, 0]])}
    runs = [feeds | {"c": np.array(it)} for it in (False, True)]
    assert (
        checks.check(tmp_path / "in.onnx", runs, "openvino", "fp32", tmp_path)["after"][
            "operators"
        ]["Max"]
        == 1
    )
