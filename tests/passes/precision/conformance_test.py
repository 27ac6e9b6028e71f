"""The conformance models of the onnx package, as they are and with constant operands.

A seeded sample by default; all of them with ONNXMILL_TEST_ALL=1.
"""

import os
import random
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.passes.precision import support
from tests.support import command, judge

_DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
_FOLDERS = sorted(path.parent for path in _DATA.glob("*/*/model.onnx"))
if not os.environ.get("ONNXMILL_TEST_ALL"):
    _FOLDERS = random.Random(0).sample(_FOLDERS, 60)

# Operators that compute in float32 on purpose, or only where their operands call for it.
_EXACT = """AffineGrid Ceil Cos Floor GridSample MaxRoiPool Mod NonMaxSuppression Range RoiAlign
    Round Sin Tan"""
_QUANTIZED = "DequantizeLinear DynamicQuantizeLinear QLinearConv QLinearMatMul QuantizeLinear"
_NOT_RUN_IN_HALF = """Bernoulli BlackmanWindow EyeLike HammingWindow HannWindow MelWeightMatrix
    RandomUniformLike"""
_STAYS = set(f"{_EXACT} {_QUANTIZED} {_NOT_RUN_IN_HALF} BitCast".split())
# Between float32 inputs and outputs these gain nothing from a conversion.
_NO_ARITHMETIC = """ArgMax ArgMin Cast CastLike CenterCropPad Compress Concat Constant
    ConstantOfShape DepthToSpace Dropout Equal Expand Flatten Gather GatherElements GatherND Greater
    GreaterOrEqual Identity If IsInf IsNaN Less LessOrEqual Loop NonZero OneHot Optional
    OptionalGetElement OptionalHasElement Pad Reshape ReverseSequence Scan Scatter ScatterElements
    ScatterND SequenceInsert SequenceMap Shape Size Slice SpaceToDepth Split SplitToSequence Squeeze
    TensorScatter Tile TopK Transpose Trilu Unique Unsqueeze Where"""


def _feeds(folder, model):
    """Only the tensors."""
    constants = {it.name for it in model.graph.initializer}
    inputs = [it for it in model.graph.input if it.name not in constants]
    return {
        it.name: onnx.numpy_helper.to_array(
            onnx.load_tensor(folder / "test_data_set_0" / f"input_{index}.pb")
        )
        for index, it in enumerate(inputs)
        if it.type.HasField("tensor_type")
    }


def _freeze(model, feeds):
    """Makes all inputs but the first constant. Returns whether there were any."""
    frozen = [it for it in model.graph.input[1:] if it.name in feeds]
    for value in frozen:
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(feeds.pop(value.name), value.name)
        )
        if model.ir_version >= 4:
            model.graph.input.remove(value)
    return bool(frozen)


def _is_eligible(model, half):
    """Whether it is one arithmetic node on float32 data whose schema allows `half`."""
    node, *others = model.graph.node
    if others or node.domain or node.op_type in _STAYS | set(_NO_ARITHMETIC.split()):
        return False
    if node.op_type in ("Max", "Mean", "Min", "Sum") and len(node.input) == 1:
        return False
    # Attention's fourth output may hold the masked scores.
    if node.op_type == "Attention" and len(node.output) > 3:
        return False
    for constant in model.graph.initializer:
        if constant.data_type == support.FLOAT:
            largest = np.abs(onnx.numpy_helper.to_array(constant)).max(initial=0)
            if largest > 1e2 or 0 < largest < 1e-2:
                return False
    opset = next(it.version for it in model.opset_import if not it.domain)
    allowed = onnx.defs.get_schema(node.op_type, opset).inputs[0].types
    name = onnx.TensorProto.DataType.Name(half).lower()
    return model.graph.input[0].type.tensor_type.elem_type == support.FLOAT and (
        f"tensor({name})" in allowed
    )


def _convert(model, folder, flag, half):
    source, output = folder / "in.onnx", folder / "out.onnx"
    onnx.save(model, source)
    command.run("convert", source, "-o", output, flag)
    result = onnx.load(output)
    onnx.checker.check_model(result, full_check=True)
    assert judge.interface(result) == judge.interface(model)
    if _is_eligible(model, half):
        assert support.operators_in(result, half), f"nothing was converted by {flag}"
    return output


def _outputs(session, feeds):
    """None where ONNX Runtime's Python interface can't run it."""
    try:
        return session.run(None, feeds)
    except Exception:
        return None


@pytest.mark.parametrize("frozen", [False, True], ids=["as-is", "frozen"])
@pytest.mark.parametrize("folder", _FOLDERS, ids=lambda it: it.name)
def test_conformance_model(folder, frozen, tmp_path):
    model = onnx.load(folder / "model.onnx")
    feeds = _feeds(folder, model)
    if frozen and not _freeze(model, feeds):
        pytest.skip("it has one input")
    try:
        onnx.checker.check_model(model, full_check=True)
        original = judge.session(model.SerializeToString(), optimized=True)
    except Exception:
        pytest.skip("the original is not valid, or does not load")

    converted = judge.session(_convert(model, tmp_path, "--fp16", support.FLOAT16), optimized=True)
    if (expected := _outputs(original, feeds)) is not None:
        actual = converted.run(None, feeds)
        for got, wanted in zip(actual, expected, strict=True):
            if isinstance(wanted, np.ndarray):
                assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    _convert(model, tmp_path, "--bf16", support.BFLOAT16)


@pytest.mark.parametrize("folder", _FOLDERS, ids=lambda it: it.name)
def test_moving_operators_run_in_float16(folder, tmp_path):
    """Only --convert-io takes these to float16 when they stand alone."""
    model = onnx.load(folder / "model.onnx")
    feeds = _feeds(folder, model)
    moves = set(judge.operators(model)) <= set(_NO_ARITHMETIC.split())
    if not moves or all(it.dtype != np.float32 for it in feeds.values()):
        pytest.skip("it computes, or has no float32 input")
    try:
        expected = judge.session(model.SerializeToString(), optimized=True).run(None, feeds)
    except Exception:
        pytest.skip("the original does not run")
    result = support.convert(model, tmp_path, "--fp16", "--convert-io")
    assert all(support.element_type(it.type) != support.FLOAT for it in result.graph.input)
    session = judge.session(result.SerializeToString(), optimized=True)
    assert len(session.run(None, support.typed_for(result, feeds))) == len(expected)
