"""The keyword arguments: the command's flags, with underscores. None and False mean the default."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Literal, TypedDict

from numpy.typing import ArrayLike

Path = str | PathLike[str]
Size = int | str
Strings = str | Sequence[str]
Samples = Path | Iterable[Mapping[str, ArrayLike]]
Progress = Callable[[str, int, int], object]
ExternalData = Literal["auto", "always", "never"]
Target = Literal["onnx", "ort-cpu", "ort-cuda", "ort-web", "openvino", "qnn"]


class GeneralOptions(TypedDict, total=False):
    log_level: Literal["error", "warning", "info", "debug"] | None
    max_memory: Size | None
    progress: Progress | None
    temp_dir: Path | None
    threads: int | None


class InspectOptions(GeneralOptions, total=False):
    target: Target | None


class ComparisonOptions(GeneralOptions, total=False):
    abs_tolerance: float | None
    custom_ops: Path | Sequence[Path] | None
    data: Samples | None
    dim: Mapping[str, int | str] | Strings | None
    max_kl: float | None
    min_cosine: float | None
    min_top1: float | None
    report: Path | Sequence[Path] | None
    run_memory: Size | None
    runtime_lib: Path | None
    seed: int | None
    tolerance: float | None


class ConvertOptions(ComparisonOptions, total=False):
    dump_dir: Path | None
    dump_prefix: str | None
    exclude: Strings | None
    opset: int | None
    passes: Strings | None
    skip: Strings | None
    target: Target | None
    verify: bool | Literal["strict", "rollback", "off"] | None

    checkpoint: Path | None
    freeze_inputs: bool | None
    input_shape: Mapping[str, Sequence[int | str | None]] | Strings | None
    inputs: Strings | None
    outputs: Strings | None
    rename: Mapping[str, str] | Strings | None

    bf16: bool | None
    cast_allow: Strings | None
    cast_level: Literal[0, 1, 2] | None
    cast_strategy: Literal["none", "insert-and-reduce", "flood-fill"] | None
    convert_io: bool | None
    exclude_ops: Strings | None
    fp16: bool | None
    fp16_weights: bool | None
    fp32: bool | None

    activation_bits: Literal[8, 16] | None
    asymmetric: bool | None
    block_size: int | None
    calibration: Samples | None
    calibration_method: Literal["minmax", "percentile", "entropy"] | None
    int4: bool | None
    int8: bool | None
    int8_range: Literal["portable", "full"] | None
    int8_static: bool | None
    max_error: float | None
    max_size: Size | None
    min_elements: int | None
    rounding: Literal["nearest", "compensated"] | None
    weight_bits: Literal[4, 8] | None

    align: Size | None
    cache_dir: Path | None
    dry_run: bool | None
    external_data: ExternalData | None
    max_proto_size: Size | None
    metadata: Literal["auto", "keep", "split", "strip"] | None
    shard_size: Size | None
    weights_format: Literal["raw", "safetensors"] | None


class OptimizeOptions(ConvertOptions, total=False):
    context_length: int | None
    explain: bool | None
    for_generation: bool | None


class TrainingOptions(GeneralOptions, total=False):
    dim: Mapping[str, int] | Strings | None
    dry_run: bool | None
    external_data: ExternalData | None
    extra_output: Strings | None
    frozen: Strings | None
    loss: Literal["mse", "l1", "cross-entropy", "bce-with-logits"]
    loss_input: str | None
    nominal_checkpoint: bool | None
    optimizer: Literal["adamw", "sgd"] | None
    portable: bool | None
    prefix: str | None
    recompute: Size | Path | None
    recompute_probe: Literal["0:0", "0:1", "1:0", "1:1"] | None
    requires_grad: Strings
