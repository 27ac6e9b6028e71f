"""What a result for WebGPU, OpenVINO or QNN must meet."""

import numpy as np
import onnx

from tests.runtimes import runtimes
from tests.support import command, exports, judge

RUNTIMES = {"ort-web": "webgpu", "openvino": "openvino", "qnn": "qnn"}
# The flags, and the error against the original: the tolerances of --verify.
PRECISIONS = {
    "fp32": ("", 1e-4),
    "fp16": ("--fp16", 0.02),
    "q4": ("--int4 --min-elements 256", 0.5),
    "q4f16": ("--int4 --min-elements 256 --fp16", 0.5),
}
# What a runtime may add to that of quantization. Its kernels may take their inputs to 8 bits.
_KERNEL_ERROR = 0.04
_HEAVY = ("MatMul", "Gemm", "Conv", "Norm", "Attention", "Softmax", "Gelu", "Quantized", "Einsum")


def without_padding(outputs, feeds):
    """Padding on the left of a causal model sees nothing, and its results mean nothing."""
    mask = feeds.get("attention_mask")
    if mask is None or mask.ndim != 2 or mask[:, 0].all():
        return outputs
    seeing = (mask.cumsum(1) > 0).astype(np.float32)

    def cleared(array):
        if array.ndim == 4 and array.shape[2] == mask.shape[1]:
            return array * seeing[:, None, :, None]
        if array.ndim == 3 and array.shape[1] <= mask.shape[1]:
            return array * seeing[:, -array.shape[1] :, None]
        return array

    return [cleared(it) for it in outputs]


def worst_error(actual, expected, runs):
    return max(
        judge.relative_error(without_padding(got, feeds), without_padding(wanted, feeds))
        for got, wanted, feeds in zip(actual, expected, runs, strict=True)
    )


def run_on_cpu(model, runs, optimized=False):
    session = judge.session(model, optimized)
    return [session.run(None, it) for it in runs]


def check(source, runs, target, precision, folder):
    """Converts, and runs the result in the target's runtime and on ONNX Runtime's CPU provider."""
    flags, tolerance = PRECISIONS[precision]
    output = folder / "out.onnx"
    report = command.report("optimize", source, "-o", output, "--target", target, *flags.split())
    outcome = runtimes.run(RUNTIMES[target], output, runs)
    assert not [it for it in outcome.on_cpu if any(word in it for word in _HEAVY)], outcome.on_cpu
    expected, on_cpu = run_on_cpu(source, runs), run_on_cpu(output, runs, optimized=True)
    assert worst_error(on_cpu, expected, runs) <= tolerance
    assert worst_error(outcome.outputs, expected, runs) <= tolerance
    assert worst_error(outcome.outputs, on_cpu, runs) <= _KERNEL_ERROR
    if target == "openvino":
        assert [it.domain for it in onnx.load(output).opset_import] == [""]
    return report


def check_on_qnn(source, samples, bits, folder):
    """Calibrates on the samples, and returns the worst error on them with fall-back forbidden."""
    (folder / "samples").mkdir()
    for index, feeds in enumerate(samples):
        np.savez(folder / "samples" / f"{index}.npz", **feeds)
    output = folder / "out.onnx"
    flags = ["--int8-static", "--activation-bits", bits, "--calibration", folder / "samples"]
    report = command.report(
        "optimize",
        source,
        "-o",
        output,
        "--target",
        "qnn",
        *flags,
        *exports.fixed_shapes(samples[0]),
    )
    assert report["warnings"] == []
    onnx.checker.check_model(output, full_check=True)
    return worst_error(
        runtimes.run("qnn", output, samples).outputs, run_on_cpu(source, samples), samples
    )
