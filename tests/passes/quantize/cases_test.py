import numpy as np
import onnx
import pytest

from tests.passes.quantize import support
from tests.support import cases, command, judge, traps

_CODES = {onnx.TensorProto.INT8, onnx.TensorProto.UINT8, onnx.TensorProto.INT4}


@pytest.mark.parametrize("case", cases.load("quantize"), ids=str)
def test_case(case, tmp_path):
    if cases.check(case, tmp_path) is None:
        return
    before = judge.session(tmp_path / "in.onnx")
    fused = judge.session(tmp_path / "out.onnx", optimized=True)
    for feeds in case.feeds(case.model()):
        tolerance = float(case.get("tolerance"))
        judge.assert_close(fused.run(None, feeds), before.run(None, feeds), tolerance)


@pytest.mark.parametrize("target", ["onnx", "ort-cpu"])
@pytest.mark.parametrize("trap", traps.load("--int8", "--int8-static", "--int4"), ids=str)
def test_trap(trap, target, tmp_path):
    flags = ["--min-elements", 0, "--target", target]
    if "--int8-static" in trap.args:
        flags += ["--calibration", support.write_samples(tmp_path / "samples", trap.feeds())]
    result = traps.check(trap, tmp_path, *flags)
    before = judge.session(trap.model().SerializeToString())
    fused = judge.session(result.SerializeToString(), optimized=True)
    for feeds in trap.feeds():
        tolerance = trap.settings["tolerance"]
        judge.assert_close(fused.run(None, feeds), before.run(None, feeds), tolerance)

    kept = set(trap.settings.get("kept", []))
    assert kept <= {it.name for it in result.graph.initializer}
    weights, stored = (
        [it for it in model.graph.initializer if len(it.dims) > 1 and it.name not in kept]
        for model in (trap.model(), result)
    )
    assert sum(it.data_type in _CODES for it in stored) == len(weights)
    smallest = min(np.prod(it.dims) for it in weights)
    assert all(it.data_type in _CODES or np.prod(it.dims) < smallest for it in stored)
    if "--int4" not in trap.args:
        scales = [it for it in result.graph.initializer if it.name.endswith("_scale")]
        assert scales and all((onnx.numpy_helper.to_array(it) > 0).all() for it in scales)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--int8 --int4", "choose one of"),
        ("--int8-static --weight-bits 8", "choose one of"),
        ("--int4 --int8-range full", "--int8-range needs"),
        ("--int8 --block-size 32", "--block-size needs"),
        ("--int8 --asymmetric", "--asymmetric needs"),
        ("--int8 --calibration-method entropy", "--calibration-method needs"),
        ("--int4 --block-size 512", "256"),
        ("--weight-bits 3", "--weight-bits"),
        ("--max-error 0.1", "--max-error needs --int8"),
        ("--int8 --max-error 0.1", "--calibration"),
        ("--int8-static", "--calibration"),
    ],
)
def test_wrong_usage(flags, message, tmp_path):
    model = command.TESTDATA / "exports" / "tiny_resnet.onnx"
    result = command.run("optimize", model, "-o", tmp_path / "out.onnx", *flags.split(), status=2)
    assert message in result.stderr
    assert not list(tmp_path.iterdir())
