"""Tiny real exports, in each type and beside quantization."""

import numpy as np
import onnx
import pytest

from tests.passes.precision import support
from tests.support import command, judge

_NAMES = ["albert", "bert", "gpt2", "llama", "resnet", "vit"]
_PRODUCTS = {"Conv", "Gemm", "MatMul"}


def _path(name):
    return command.TESTDATA / "exports" / f"tiny_{name}.onnx"


def _feeds(model):
    """The second row is padded on the left, which under a causal mask hides whole rows."""
    rng = np.random.default_rng(0)
    feeds = {}
    for value in model.graph.input:
        tensor = value.type.tensor_type
        named = {"batch": 2, "past": 0}
        sizes = [it.dim_value or named.get(it.dim_param, 6) for it in tensor.shape.dim]
        if tensor.elem_type == support.FLOAT:
            feeds[value.name] = rng.normal(size=sizes).astype(np.float32)
        elif "mask" in value.name:
            feeds[value.name] = (np.arange(6) >= np.array([[0], [2]])).astype(np.int64)
        else:
            feeds[value.name] = rng.integers(0, 2 if "type" in value.name else 20, sizes)
    return feeds


def _run(folder, source, *arguments):
    output = folder / f"{len(list(folder.iterdir()))}.onnx"
    command.run(arguments[0], source, "-o", output, *arguments[1:])
    onnx.checker.check_model(output, full_check=True)
    return output


def _error(path, reference):
    feeds = _feeds(onnx.load(reference))
    actual = judge.session(path, optimized=True).run(None, feeds)
    return judge.relative_error(actual, judge.session(reference).run(None, feeds))


def _weight_types(path):
    large = (it for it in onnx.load(path).graph.initializer if np.prod(it.dims) >= 1024)
    return {it.data_type for it in large}


@pytest.mark.parametrize("job", ["optimize", "convert"])
@pytest.mark.parametrize("name", _NAMES)
def test_fp16(name, job, tmp_path):
    output = _run(tmp_path, _path(name), job, "--fp16")
    result, feeds = onnx.load(output), _feeds(onnx.load(_path(name)))
    assert support.FLOAT not in _weight_types(output)
    # Llama's rotary angles are a product of positions.
    kept = support.operators_in(result, support.FLOAT)
    assert sum(kept[it] for it in _PRODUCTS) <= (name == "llama")
    assert _error(output, _path(name)) < 5e-3
    expected = judge.session(_path(name)).run(None, feeds)
    judge.assert_close(support.run_in_true_half(result, feeds), expected, 5e-3)


@pytest.mark.parametrize("name", ["bert", "llama", "resnet"])
def test_bf16_judged_after_widening(name, tmp_path):
    output = _run(tmp_path, _path(name), "optimize", "--bf16")
    result = onnx.load(output)
    assert _weight_types(output) == {support.BFLOAT16}
    assert _PRODUCTS & set(support.operators_in(result, support.BFLOAT16))
    assert not support.operators_in(result, support.FLOAT)["Conv"]

    widened = _run(tmp_path, output, "convert", "--fp32")
    assert not support.operators_in(onnx.load(widened), support.BFLOAT16)
    assert 1e-4 < _error(widened, _path(name)) < 3e-2

    runnable = _run(tmp_path, output, "convert", "--fp16")
    assert _weight_types(runnable) == {support.FLOAT16}
    assert _error(runnable, widened) < 5e-3


@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_a_second_conversion_changes_nothing(name, tmp_path):
    once = _run(tmp_path, _path(name), "optimize", "--fp16")
    twice = _run(tmp_path, once, "convert", "--fp16")
    assert judge.operators(onnx.load(twice)) == judge.operators(onnx.load(once))


@pytest.mark.parametrize("target", ["onnx", "ort-cpu", "ort-cuda"])
@pytest.mark.parametrize("quantization", [(), ("--int8",), ("--int4",)], ids=str)
def test_with_fusion_and_quantization(quantization, target, tmp_path):
    flags = ("--target", target, *quantization, *(("--min-elements", 0) if quantization else ()))
    full = _run(tmp_path, _path("bert"), "optimize", *flags)
    half = _run(tmp_path, _path("bert"), "optimize", *flags, "--fp16")
    assert support.FLOAT16 in support.weights(onnx.load(half)).values()
    # The runtime takes activations to 8 bits, for 4-bit weights too, and so magnifies rounding.
    assert _error(half, full) < (3e-2 if quantization else 5e-3)


def test_exclude_by_the_module_in_torchscript_names(tmp_path):
    module = r"layer\.1\.attention\.self\.query$"
    output = _run(tmp_path, _path("bert"), "optimize", "--fp16", "--exclude", module)
    assert support.operators_in(onnx.load(output), support.FLOAT)["MatMul"] == 1


def test_exclude_by_the_module_that_dynamo_records(tmp_path):
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["" : 18]> g (float[1,1] x) => (float[1,1] y)
        <float[1,1] val_1 = {2}, float[1,1] val_2 = {3}>
        { h = MatMul (x, val_1)  y = MatMul (h, val_2) }"""
    )
    for node, module in zip(model.graph.node, ("layers.0.q_proj", "lm_head"), strict=True):
        scopes = str(["", module, "linear"])
        node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=scopes)
    result = support.convert(model, tmp_path, "--fp16", "--exclude", "^lm_head$")
    assert support.weights(result) == {"val_1": support.FLOAT16, "val_2": support.FLOAT}
