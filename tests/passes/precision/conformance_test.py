"""The conformance models of the onnx package, as they are and with constant operands.

Of those that ONNX Runtime runs, one for each operator by default; all with ONNXMILL_TEST_ALL=1.
"""

import os
import random
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.passes.precision import support
from tests.support import judge

# The newest onnx ships no such models, so they come from the environment beneath it.
_DATA = Path(sysconfig.get_path("purelib")) / "onnx" / "backend" / "test" / "data"
_ALL = bool(os.environ.get("ONNXMILL_TEST_ALL"))

# Operators that compute in float32 on purpose, or only where their operands call for it.
_EXACT = """AffineGrid Ceil Cos Floor GridSample MaxRoiPool Mod NonMaxSuppression Range RoiAlign
    Round Sin Tan"""
_QUANTIZED = "DequantizeLinear DynamicQuantizeLinear QLinearConv QLinearMatMul QuantizeLinear"
_NOT_RUN_IN_HALF = """Bernoulli BlackmanWindow EyeLike HammingWindow HannWindow MelWeightMatrix
    RandomUniformLike"""
_QUOTIENTS = "Acos Asin Atan DFT Reciprocal STFT"
_NO_HALF_FORM = "BitCast MeanVarianceNormalization"
_STAYS = set(f"{_EXACT} {_QUANTIZED} {_NOT_RUN_IN_HALF} {_QUOTIENTS} {_NO_HALF_FORM}".split())
# Between float32 inputs and outputs these gain nothing from a conversion.
_NO_ARITHMETIC = """ArgMax ArgMin Cast CastLike CenterCropPad Compress Concat Constant
    ConstantOfShape DepthToSpace Dropout Equal Expand Flatten Gather GatherElements GatherND Greater
    GreaterOrEqual Identity If IsInf IsNaN Less LessOrEqual Loop NonZero OneHot Optional
    OptionalGetElement OptionalHasElement Pad Reshape ReverseSequence Scan Scatter ScatterElements
    ScatterND SequenceInsert SequenceMap Shape Size Slice SpaceToDepth Split SplitToSequence Squeeze
    TensorScatter Tile TopK Transpose Trilu Unique Unsqueeze Where"""


@dataclass
class _Case:
    name: str
    model: onnx.ModelProto
    feeds: dict[str, Any]
    expected: list[Any]

    def __str__(self):
        return self.name


def _rounded(data):
    """To numbers that float16 holds, so that a tie or a threshold falls the same way in it. What
    is out of its range stays as it is."""
    if isinstance(data, list):
        return [_rounded(it) for it in data]
    if data is None or data.dtype != np.float32:
        return data
    in_range = (np.abs(data) > 2**-14) & (np.abs(data) < 2**14)
    return np.where(in_range, np.where(in_range, data, 0).astype(np.float16), data)


def _feeds(folder, model):
    readers = {
        "tensor_type": (onnx.TensorProto, onnx.numpy_helper.to_array),
        "sequence_type": (onnx.SequenceProto, onnx.numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, onnx.numpy_helper.to_optional),
    }
    constants = {it.name for it in model.graph.initializer}
    feeds = {}
    for index, value in enumerate(it for it in model.graph.input if it.name not in constants):
        message, read = readers[value.type.WhichOneof("value")]
        stored = (folder / "test_data_set_0" / f"input_{index}.pb").read_bytes()
        feeds[value.name] = _rounded(read(message.FromString(stored)))
    return feeds


def _freeze(model, feeds):
    """Makes all tensor inputs but the first constant. Returns whether there were any."""
    frozen = [
        it for it in model.graph.input[1:] if it.name in feeds and it.type.HasField("tensor_type")
    ]
    for value in frozen:
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(feeds.pop(value.name), value.name)
        )
        if model.ir_version >= 4:
            model.graph.input.remove(value)
    return bool(frozen)


def _run(model, feeds, optimized=True):
    # Random operators then draw the same numbers in each model.
    onnxruntime.set_seed(0)
    return judge.session(model.SerializeToString(), optimized).run(None, feeds)


def _load(frozen):
    """The models that are valid, read float32 and run."""
    paths = sorted(_DATA.glob("*/*/model.onnx"))
    random.Random(0).shuffle(paths)
    cases, seen = [], set()
    for path in paths:
        model = onnx.load(path)
        # The body of a function counts as one operator, however many it is spelled with.
        operator = (
            model.graph.node[0].op_type
            if len(model.graph.node) == 1
            else path.parent.name.split("_")[1]
        )
        has_floats = any(support.element_type(it.type) == support.FLOAT for it in model.graph.input)
        if not _ALL and (operator in seen or not has_floats):
            continue
        feeds = _feeds(path.parent, model)
        if frozen and not _freeze(model, feeds):
            continue
        try:
            onnx.checker.check_model(model, full_check=True)
            _run(model, feeds, optimized=False)
            expected = _run(model, feeds)
        except Exception:
            continue
        seen.add(operator)
        cases.append(_Case(path.parent.name + "-frozen" * frozen, model, feeds, expected))
    return sorted(cases, key=str)


_AS_IS, _FROZEN = _load(frozen=False), _load(frozen=True)
_MOVING = [
    it
    for it in _AS_IS
    if set(judge.operators(it.model)) <= set(_NO_ARITHMETIC.split())
    and any(getattr(data, "dtype", None) == np.float32 for data in it.feeds.values())
    and all(isinstance(data, np.ndarray) for data in it.feeds.values())
]


def _is_eligible(model, half):
    """Whether it is one arithmetic node on float32 data whose schema allows `half`."""
    node, *others = model.graph.node
    if others or node.domain or node.op_type in _STAYS | set(_NO_ARITHMETIC.split()):
        return False
    if node.op_type in ("Max", "Mean", "Min", "Sum") and len(node.input) == 1:
        return False
    if node.op_type == "Div" and not model.graph.initializer:
        return False
    if node.op_type == "BatchNormalization" and len(node.output) > 1:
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
    result = support.convert(model, folder, flag)
    assert judge.interface(result) == judge.interface(model)
    if _is_eligible(model, half):
        assert support.operators_in(result, half), f"nothing was converted by {flag}"
    return result


def test_enough_models_run():
    """A runtime or a reader that refused them all would otherwise leave nothing to fail."""
    counts = len(_AS_IS), len(_FROZEN), len(_MOVING)
    floors = (1400, 900, 200) if _ALL else (170, 90, 35)
    assert all(count >= floor for count, floor in zip(counts, floors, strict=True)), counts


@pytest.mark.parametrize("case", _AS_IS + _FROZEN, ids=str)
def test_fp16(case, tmp_path):
    result = _convert(case.model, tmp_path, "--fp16", support.FLOAT16)
    for optimized in (False, True):
        judge.assert_close(_run(result, case.feeds, optimized), case.expected, 5e-3)


@pytest.mark.parametrize("case", _AS_IS + _FROZEN, ids=str)
def test_bf16_judged_after_widening(case, tmp_path):
    result = _convert(case.model, tmp_path, "--bf16", support.BFLOAT16)
    widened = support.convert(result, tmp_path, "--fp32")
    judge.assert_close(_run(widened, case.feeds), case.expected, 2e-2)


@pytest.mark.parametrize("case", _MOVING, ids=str)
def test_moving_operators_run_in_float16(case, tmp_path):
    """Only --convert-io takes these to float16 when they stand alone."""
    result = support.convert(case.model, tmp_path, "--fp16", "--convert-io")
    assert all(support.element_type(it.type) != support.FLOAT for it in result.graph.input)
    judge.assert_close(_run(result, support.typed_for(result, case.feeds)), case.expected, 1e-3)
