"""Runs one job of another tool, the way that its documentation recommends.

    tools/models/python tests/bench/peers.py PEER IN OUT

Each peer imports its library only when it runs, so that a process pays for that library alone.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Request:
    model: Path
    output: Path
    # ONNX Runtime's transformer optimizer has to be told the architecture.
    model_type: str

    @property
    def large(self) -> bool:
        """Whether a user would turn on external data."""
        files = (f for f in self.model.parent.iterdir() if f.name.startswith(self.model.name))
        return sum(file.stat().st_size for file in files) >= 2**31


def _save(model: Any, request: Request) -> None:
    import onnx

    location = f"{request.output.name}.data"
    onnx.save(model, request.output, save_as_external_data=request.large, location=location)


def _onnxslim(request: Request) -> None:
    import onnxslim

    onnxslim.slim(str(request.model), str(request.output), save_as_external_data=request.large)


def _onnxsim(request: Request) -> None:
    import onnxsim

    model, _ = onnxsim.simplify(str(request.model))
    _save(model, request)


def _onnxscript(request: Request) -> None:
    import onnx_ir
    import onnxscript.optimizer

    model = onnx_ir.load(request.model)
    onnxscript.optimizer.optimize(model)
    data = f"{request.output.name}.data" if request.large else None
    onnx_ir.save(model, request.output, external_data=data)


def _onnxoptimizer(request: Request) -> None:
    import onnx
    import onnxoptimizer

    _save(onnxoptimizer.optimize(onnx.load(request.model)), request)


def _ort_fuse(request: Request) -> None:
    from onnxruntime.transformers.optimizer import optimize_model

    model = optimize_model(str(request.model), request.model_type)
    model.save_model_to_file(str(request.output), request.large)


def _ort_fp16(request: Request) -> None:
    from onnxruntime.transformers.optimizer import optimize_model

    model = optimize_model(str(request.model), request.model_type)
    model.convert_float_to_float16(keep_io_types=True)
    model.save_model_to_file(str(request.output), request.large)


def _onnxconverter_fp16(request: Request) -> None:
    import onnx
    from onnxconverter_common import float16

    if request.large:
        model = float16.convert_float_to_float16_model_path(str(request.model), keep_io_types=True)
    else:
        model = float16.convert_float_to_float16(onnx.load(request.model), keep_io_types=True)
    _save(model, request)


def _ort_int8(request: Request) -> None:
    """With the recommended pre-processing; per channel, in the range that suits every CPU."""
    from onnxruntime.quantization import quant_pre_process, quantize_dynamic

    with tempfile.TemporaryDirectory(dir=request.output.parent) as folder:
        prepared = Path(folder) / "prepared.onnx"
        storage = {"save_as_external_data": request.large, "all_tensors_to_one_file": True}
        try:
            quant_pre_process(request.model, prepared, auto_merge=True, **storage)
        except Exception as error:  # Its symbolic inference gives up on many current exports.
            print(f"retrying without symbolic shape inference: {error!r}", file=sys.stderr)
            quant_pre_process(request.model, prepared, skip_symbolic_shape=True, **storage)
        quantize_dynamic(
            prepared,
            request.output,
            per_channel=True,
            reduce_range=True,
            use_external_data_format=request.large,
        )


def _ort_int8_direct(request: Request) -> None:
    """All defaults and no pre-processing: this quantizer at its quickest."""
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(request.model, request.output, use_external_data_format=request.large)


def _ort_int4(request: Request) -> None:
    from onnxruntime.quantization import matmul_nbits_quantizer as nbits

    # MatMul only, its default: with Gather it declares opset 21 without converting the graph.
    config = nbits.DefaultWeightOnlyQuantConfig(block_size=128, is_symmetric=True, accuracy_level=4)
    quantizer = nbits.MatMulNBitsQuantizer(str(request.model), algo_config=config)
    quantizer.process()
    quantizer.model.save_model_to_file(str(request.output), request.large)


@dataclass(frozen=True)
class Peer:
    name: str
    job: str
    package: str
    run: Callable[[Request], None]
    needs_torch: bool = False

    @property
    def label(self) -> str:
        """The name with the installed version, for tables."""
        from importlib.metadata import version

        return f"{self.name} {version(self.package)}"

    def command(self, model: Path, output: Path, model_type: str = "bert") -> list[str | Path]:
        return [sys.executable, __file__, self.name, model, output, "--model-type", model_type]


PEERS = {
    peer.name: peer
    for peer in (
        Peer("onnxslim", "simplify", "onnxslim", _onnxslim),
        Peer("onnxsim", "simplify", "onnxsim", _onnxsim),
        Peer("onnxscript", "simplify", "onnxscript", _onnxscript),
        Peer("onnxoptimizer", "simplify", "onnxoptimizer", _onnxoptimizer),
        Peer("ort-fuse", "fuse", "onnxruntime", _ort_fuse, needs_torch=True),
        Peer("ort-fp16", "fp16", "onnxruntime", _ort_fp16, needs_torch=True),
        Peer("onnxconverter-common", "fp16", "onnxconverter-common", _onnxconverter_fp16),
        Peer("ort-int8", "int8", "onnxruntime", _ort_int8),
        Peer("ort-int8-direct", "int8", "onnxruntime", _ort_int8_direct),
        Peer("ort-int4", "int4", "onnxruntime", _ort_int4),
    )
}


def for_jobs(*jobs: str) -> list[Peer]:
    """The peers that do any of `simplify`, `fuse`, `fp16`, `int8` and `int4`."""
    return [peer for peer in PEERS.values() if peer.job in jobs]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("model", type=Path, metavar="IN")
    parser.add_argument("output", type=Path, metavar="OUT")
    parser.add_argument("--model-type", default="bert", help="bert, gpt2, t5, bart, vit, ...")
    options = parser.parse_args()
    options.output.parent.mkdir(parents=True, exist_ok=True)
    peer = PEERS[options.peer]
    if not peer.needs_torch:
        # Some import torch merely because it is installed, which costs seconds and over 500 MiB.
        sys.modules["torch"] = None  # type: ignore[assignment]
    peer.run(Request(options.model, options.output, options.model_type))


if __name__ == "__main__":
    main()
