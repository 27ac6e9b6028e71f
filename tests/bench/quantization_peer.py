"""ONNX Runtime's quantizers, set up to give what onnxmill gives in size and range.

    tools/models/python tests/bench/quantization_peer.py IN FOLDER MODE...

Pre-processes IN as recommended, and writes FOLDER/MODE.onnx. `int8-static` and `qnn` calibrate
on the .npz files of FOLDER/calibration.
"""

import argparse
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx


class _Samples:
    def __init__(self, output: Path) -> None:
        self._paths = iter(sorted(output.with_name("calibration").glob("*.npz")))

    def get_next(self) -> Any:
        path = next(self._paths, None)
        return dict(np.load(path)) if path else None


def _prepare(model: Path, prepared: Path) -> None:
    from onnxruntime.quantization import quant_pre_process

    try:
        quant_pre_process(model, prepared, auto_merge=True)
    except Exception:  # Its symbolic inference gives up on many current exports.
        quant_pre_process(model, prepared, skip_symbolic_shape=True)


def _int8(prepared: Path, output: Path) -> None:
    from onnxruntime.quantization import quantize_dynamic

    # Like ours, it leaves convolutions in float.
    types = ["Attention", "EmbedLayerNormalization", "Gather", "MatMul", "Transpose"]
    quantize_dynamic(prepared, output, types, per_channel=True, reduce_range=True)


def _int8_static(prepared: Path, output: Path) -> None:
    from onnxruntime.quantization import QuantType, quantize_static

    settings = {"per_channel": True, "reduce_range": True, "activation_type": QuantType.QUInt8}
    # Scales for each channel need opset 13, and it does not convert an older model.
    model = onnx.load(prepared)
    if any(it.domain == "" and it.version < 13 for it in model.opset_import):
        model = onnx.version_converter.convert_version(model, 13)
    quantize_static(model, output, _Samples(output), **settings)


def _int4(prepared: Path, output: Path) -> None:
    """Rounding to nearest. Left alone it skips Gemm and embeddings, and is far larger than ours."""
    from onnxruntime.quantization import matmul_nbits_quantizer as nbits
    from onnxruntime.quantization.onnx_model import ONNXModel

    model = onnx.load(prepared)
    opsets = {it.domain: it.version for it in model.opset_import}
    ONNXModel(model).replace_gemm_with_matmul()
    large = {it.name for it in model.graph.initializer if math.prod(it.dims) >= 4096}
    small = [it.name for it in model.graph.node if large.isdisjoint(it.input)]
    config = nbits.DefaultWeightOnlyQuantConfig(
        block_size=32,
        is_symmetric=True,
        accuracy_level=4,
        op_types_to_quantize=("MatMul", "Gather"),
    )
    quantizer = nbits.MatMulNBitsQuantizer(model, nodes_to_exclude=small, algo_config=config)
    quantizer.process()
    # It declares opset 21 without converting the graph.
    for opset in quantizer.model.model.opset_import:
        opset.version = opsets.get(opset.domain, opset.version)
    quantizer.model.save_model_to_file(str(output))


def _qnn(prepared: Path, output: Path) -> None:
    """With 16-bit activations, as its documentation recommends."""
    from onnxruntime.quantization import QuantType, quantize
    from onnxruntime.quantization.execution_providers import qnn

    # Its own pre-processing fails on the properties that the general one adds.
    plain = onnx.load(prepared)
    plain.ClearField("metadata_props")
    onnx.save(plain, prepared)
    fused = output.with_name("qnn-fused.onnx")
    model = fused if qnn.qnn_preprocess_model(prepared, fused, fuse_layernorm=True) else prepared
    config = qnn.get_qnn_qdq_config(
        model,
        _Samples(output),
        activation_type=QuantType.QUInt16,
        weight_type=QuantType.QInt8,
        per_channel=True,
    )
    quantize(model, output, config)


_MODES = {"qnn": _qnn, "int8": _int8, "int8-static": _int8_static, "int4": _int4}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path, metavar="IN")
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("modes", nargs="+", choices=_MODES, metavar="MODE")
    options = parser.parse_args()
    sys.modules["torch"] = None  # type: ignore[assignment]
    prepared = options.folder / "prepared.onnx"
    try:
        _prepare(options.model, prepared)
        for mode in options.modes:
            _MODES[mode](prepared, options.folder / f"{mode}.onnx")
    finally:
        prepared.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
