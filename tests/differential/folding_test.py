"""Whatever is folded agrees with onnx's reference, also on the values that kernels get wrong."""

import warnings
from collections import Counter

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from tests.differential import conformance
from tests.differential.mill import Mill

SAMPLES_PER_OPERATOR = 12
# Their first operand is the size of their result.
SIZED = [
    "BlackmanWindow",
    "ConstantOfShape",
    "HammingWindow",
    "HannWindow",
    "Loop",
    "MelWeightMatrix",
    "Range",
]
# A later one is.
SHAPED = ["Expand", "OneHot", "Pad", "Tile"]


def as_it_is(data):
    return data


def with_a_large_mean(data):
    return data + data.dtype.type(40000) if data.dtype in (np.float32, np.float64) else None


def with_wide_integers(data):
    return data * (2**32 + 1) + 2**31 if data.dtype == np.int64 else None


def as_wide_integers(data):
    return (
        with_wide_integers(np.int64(np.clip(data * 3, -9, 9))) if data.dtype == np.float32 else None
    )


def empty(data):
    return data[:0] if data.ndim > 0 else None


def single_nodes():
    """Those of onnx's node tests that have tensors for operands, a few for each operator."""
    seen = Counter()
    for name, sample in conformance.samples():
        graph = sample.model.graph
        values = [*graph.input, *graph.output]
        if len(graph.node) != 1 or not graph.input or graph.initializer:
            continue
        if not all(it.type.HasField("tensor_type") for it in values):
            continue
        seen[graph.node[0].op_type] += 1
        if seen[graph.node[0].op_type] <= SAMPLES_PER_OPERATOR:
            yield name, sample


def at_the_edge(sample, change):
    """The node with constant inputs: the first one changed, and those of its type and shape."""
    first = next(iter(sample.feeds.values()))
    changed = change(first)
    if changed is None or (changed is not first and sample.model.graph.node[0].op_type in SIZED):
        return None
    model = onnx.ModelProto(ir_version=max(4, sample.model.ir_version))
    model.opset_import.extend(sample.model.opset_import)
    model.graph.name = "edge"
    model.graph.node.extend(sample.model.graph.node)
    model.graph.output.extend(onnx.ValueInfoProto(name=it.name) for it in sample.model.graph.output)
    for name, data in sample.feeds.items():
        is_alike = data.dtype == first.dtype and data.shape == first.shape
        is_retyped = data.dtype == first.dtype != changed.dtype
        is_data = (
            data is first or data.dtype != np.int64 or model.graph.node[0].op_type not in SHAPED
        )
        array = change(data) if is_data and (is_alike or is_retyped) else data
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    return model


def reference(model):
    """Nothing where the change has made the node invalid."""
    try:
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        with warnings.catch_warnings(action="ignore"):
            return ReferenceEvaluator(model).run(None, {})
    except Exception:
        return None


def folded(mill, model):
    result = mill.run("optimize", model).model
    if any(it.op_type != "Identity" for it in result.graph.node):
        return None
    return ReferenceEvaluator(result).run(None, {})


def agree(actual, expected):
    if actual.shape != expected.shape:
        return False
    if expected.dtype not in (np.float16, np.float32, np.float64):
        return actual.tolist() == expected.tolist() or actual.tobytes() == expected.tobytes()
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    allowed = 4e-3 if expected.dtype == np.float16 else 1e-4
    return np.allclose(actual, expected, 0, allowed * scale, equal_nan=True)


@pytest.fixture(scope="module")
def samples():
    return list(single_nodes())


@pytest.mark.parametrize(
    ("change", "least_folded"),
    [
        (as_it_is, 550),
        (with_a_large_mean, 380),
        (with_wide_integers, 10),
        (as_wide_integers, 120),
        (empty, 200),
    ],
)
def test_what_is_folded_agrees_with_the_reference(change, least_folded, samples):
    wrong, count = [], 0
    with Mill() as mill:
        for name, sample in samples:
            model = at_the_edge(sample, change)
            expected = reference(model) if model else None
            actual = folded(mill, model) if expected else None
            if actual:
                count += 1
                if not all(map(agree, actual, map(np.asarray, expected))):
                    wrong.append(name)
    assert not wrong, " ".join(wrong)
    assert count >= least_folded


def optimized(text):
    original = onnx.parser.parse_model(f'<ir_version: 11, opset_import: ["" : 23]> {text}')
    with Mill() as mill:
        return mill.run("optimize", original).model


@pytest.mark.parametrize(
    ("constants", "node"),
    [
        ("int64[2] a = {3000000000, 1}, int64 b = {0}, int64 c = {10}", "Clip (a, b, c)"),
        ("float[3] a = {1, 2, 3}, int64[2] b = {5, 1}", 'Pad <mode = "wrap"> (a, b)'),
        ("float[1,2] a = {40000, 40001}, float[2] b = {1, 1}", "LayerNormalization (a, b)"),
        ("float[2,2] a = {1, 2, 3, 4}, int64[2] b = {0, 2}", "ReverseSequence (a, b)"),
        (
            "float[1,1,2,1] a = {1, 100}, bool[2,2] b = {1, 0, 1, 0}",
            "Attention <softcap = 1.0> (a, a, a, b)",
        ),
        ("float[0,3] a = {}, float[0,4] b = {}", 'Einsum <equation = "ka,kb->ab"> (a, b)'),
    ],
)
def test_what_some_runtime_gets_wrong_stays_a_node(constants, node):
    kind = constants.split("[")[0]
    result = optimized(f"g () => ({kind}[] y) <{constants}> {{ y = {node} }}")
    assert [it.op_type for it in result.graph.node] == [node.split()[0]]
