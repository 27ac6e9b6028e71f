"""The keyword arguments: the command's flags, with underscores.

None and False mean the default. tools/generate writes this file.
"""

from typing import Literal, TypedDict

from ._types import (
    ByteSize,
    Dims,
    OwnPasses,
    Path,
    Paths,
    Progress,
    Renames,
    Samples,
    Shapes,
    Strings,
)


class OptimizeOptions(TypedDict, total=False):
    abs_tolerance: float | None
    activation_bits: Literal[8, 16] | None
    align: ByteSize | None
    asymmetric: bool | None
    bf16: bool | None
    block_size: Literal[16, 32, 64, 128, 256] | None
    cache_dir: Path | None
    calibration: Samples | None
    calibration_method: Literal["minmax", "percentile", "entropy"] | None
    cast_allow: Strings | None
    cast_level: Literal[0, 1, 2] | None
    cast_strategy: Literal["none", "insert-and-reduce", "flood-fill"] | None
    checkpoint: Path | None
    context_length: int | None
    convert_io: bool | None
    custom_ops: Paths | None
    data: Samples | None
    dim: Dims | None
    dry_run: bool | None
    dump_dir: Path | None
    dump_prefix: str | None
    exclude: Strings | None
    exclude_ops: Strings | None
    explain: bool | None
    external_data: Literal["auto", "always", "never"] | None
    for_generation: bool | None
    fp16: bool | None
    fp16_weights: bool | None
    fp32: bool | None
    freeze_inputs: bool | None
    input_shape: Shapes | None
    inputs: Strings | None
    int4: bool | None
    int8: bool | None
    int8_range: Literal["portable", "full"] | None
    int8_static: bool | None
    latency: bool | None
    log_level: Literal["error", "warning", "info", "debug"] | None
    max_error: float | None
    max_kl: float | None
    max_memory: ByteSize | None
    max_proto_size: ByteSize | None
    max_size: ByteSize | None
    metadata: Literal["auto", "keep", "split", "strip"] | None
    min_cosine: float | None
    min_elements: int | None
    min_top1: float | None
    opset: int | None
    outputs: Strings | None
    own_passes: OwnPasses | None
    passes: Strings | None
    progress: Progress | None
    rename: Renames | None
    report: Paths | None
    rounding: Literal["nearest", "compensated"] | None
    run_memory: ByteSize | None
    runtime_lib: Path | None
    seed: int | None
    shard_size: ByteSize | None
    skip: Strings | None
    target: Literal["onnx", "ort-cpu", "ort-cuda", "ort-web", "openvino", "qnn"] | None
    temp_dir: Path | None
    threads: int | None
    tolerance: float | None
    verify: bool | Literal["off", "strict", "rollback"] | None
    weight_bits: Literal[4, 8] | None
    weights_format: Literal["raw", "safetensors"] | None


class ConvertOptions(TypedDict, total=False):
    abs_tolerance: float | None
    activation_bits: Literal[8, 16] | None
    align: ByteSize | None
    asymmetric: bool | None
    bf16: bool | None
    block_size: Literal[16, 32, 64, 128, 256] | None
    cache_dir: Path | None
    calibration: Samples | None
    calibration_method: Literal["minmax", "percentile", "entropy"] | None
    cast_allow: Strings | None
    cast_level: Literal[0, 1, 2] | None
    cast_strategy: Literal["none", "insert-and-reduce", "flood-fill"] | None
    checkpoint: Path | None
    convert_io: bool | None
    custom_ops: Paths | None
    data: Samples | None
    dim: Dims | None
    dry_run: bool | None
    dump_dir: Path | None
    dump_prefix: str | None
    exclude: Strings | None
    exclude_ops: Strings | None
    external_data: Literal["auto", "always", "never"] | None
    fp16: bool | None
    fp16_weights: bool | None
    fp32: bool | None
    freeze_inputs: bool | None
    input_shape: Shapes | None
    inputs: Strings | None
    int4: bool | None
    int8: bool | None
    int8_range: Literal["portable", "full"] | None
    int8_static: bool | None
    latency: bool | None
    log_level: Literal["error", "warning", "info", "debug"] | None
    max_error: float | None
    max_kl: float | None
    max_memory: ByteSize | None
    max_proto_size: ByteSize | None
    max_size: ByteSize | None
    metadata: Literal["auto", "keep", "split", "strip"] | None
    min_cosine: float | None
    min_elements: int | None
    min_top1: float | None
    opset: int | None
    outputs: Strings | None
    own_passes: OwnPasses | None
    passes: Strings | None
    progress: Progress | None
    rename: Renames | None
    report: Paths | None
    rounding: Literal["nearest", "compensated"] | None
    run_memory: ByteSize | None
    runtime_lib: Path | None
    seed: int | None
    shard_size: ByteSize | None
    skip: Strings | None
    target: Literal["onnx", "ort-cpu", "ort-cuda", "ort-web", "openvino", "qnn"] | None
    temp_dir: Path | None
    threads: int | None
    tolerance: float | None
    verify: bool | Literal["off", "strict", "rollback"] | None
    weight_bits: Literal[4, 8] | None
    weights_format: Literal["raw", "safetensors"] | None


class ComparisonOptions(TypedDict, total=False):
    abs_tolerance: float | None
    custom_ops: Paths | None
    data: Samples | None
    dim: Dims | None
    log_level: Literal["error", "warning", "info", "debug"] | None
    max_kl: float | None
    max_memory: ByteSize | None
    min_cosine: float | None
    min_top1: float | None
    progress: Progress | None
    report: Paths | None
    run_memory: ByteSize | None
    runtime_lib: Path | None
    seed: int | None
    temp_dir: Path | None
    threads: int | None
    tolerance: float | None


class InspectOptions(TypedDict, total=False):
    log_level: Literal["error", "warning", "info", "debug"] | None
    max_memory: ByteSize | None
    progress: Progress | None
    target: Literal["onnx", "ort-cpu", "ort-cuda", "ort-web", "openvino", "qnn"] | None
    temp_dir: Path | None
    threads: int | None


class DiffOptions(TypedDict, total=False):
    log_level: Literal["error", "warning", "info", "debug"] | None
    max_memory: ByteSize | None
    progress: Progress | None
    report: Paths | None
    temp_dir: Path | None
    threads: int | None


class ProfileOptions(TypedDict, total=False):
    custom_ops: Paths | None
    data: Samples | None
    dim: Dims | None
    log_level: Literal["error", "warning", "info", "debug"] | None
    max_memory: ByteSize | None
    progress: Progress | None
    report: Paths | None
    runtime_lib: Path | None
    seed: int | None
    temp_dir: Path | None
    threads: int | None


class TrainingOptions(TypedDict, total=False):
    dim: Dims | None
    dry_run: bool | None
    external_data: Literal["auto", "always", "never"] | None
    extra_output: Strings | None
    frozen: Strings | None
    log_level: Literal["error", "warning", "info", "debug"] | None
    loss: Literal["mse", "l1", "cross-entropy", "bce-with-logits"] | None
    loss_input: str | None
    max_memory: ByteSize | None
    nominal_checkpoint: bool | None
    optimizer: Literal["adamw", "sgd"] | None
    portable: bool | None
    prefix: str | None
    progress: Progress | None
    recompute: ByteSize | Path | None
    recompute_probe: Literal["0:0", "0:1", "1:0", "1:1"] | None
    requires_grad: Strings | None
    temp_dir: Path | None
    threads: int | None
