"""--target openvino, in OpenVINO's CPU plugin."""

import numpy as np
import pytest

from tests.passes.generation import support as generation
from tests.runtimes import checks, runtimes
from tests.support import command, exports, judge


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
    assert checks.worst_error(actual, checks.run_on_cpu(built, runs), runs) < (0.04 if flags else 1e-4)


def test_blocks_that_it_refuses_are_named(tmp_path):
    model = tmp_path / "standard.onnx"
    command.run("optimize", exports.path("bert"), "-o", model, "--int4", "--block-size=128", "--min-elements=0")
    with pytest.raises(runtimes.RuntimeFailure):
        runtimes.run("openvino", model, [])
    (listed,) = command.report("inspect", model, "--target", "openvino")["obstacles"]
    assert listed["operator"] == "DequantizeLinear"
