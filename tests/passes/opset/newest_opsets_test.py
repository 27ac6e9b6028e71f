"""Opsets 23 to 29 and IR version 14, and what lies past them.

onnxmill reads the models as text, and the expected values come from NumPy, so the older onnx and
ONNX Runtime judge the results too, though they can't load the originals.
"""

import numpy as np
import onnx
import pytest

from tests.support import command, judge

needs_opset_28 = pytest.mark.skipif(not judge.is_newer_than("1.26"), reason="it loads up to 26")
RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def literal(values):
    return "{" + ", ".join(map(repr, np.ravel(values).tolist())) + "}"


class Jobs:
    def __init__(self, folder):
        self.source, self.output = folder / "in.onnxtxt", folder / "out.onnx"

    def run(self, opset, graph, job, *flags, status=0):
        imports = f'["" : {opset}, "com.microsoft" : 1]'
        version = 10 if opset < 23 else 14
        self.source.write_text(f"<ir_version: {version}, opset_import: {imports}>\n{graph}")
        return command.run(job, self.source, "-o", self.output, *flags, status=status)

    def model(self, *arguments):
        self.run(*arguments)
        return onnx.load(self.output)

    def check(self, feeds, *expected, tolerance=1e-5):
        onnx.checker.check_model(self.output, full_check=True)
        for optimized in (False, True):
            actual = judge.session(self.output, optimized).run(None, feeds)
            judge.assert_close(actual, list(expected), tolerance)


@pytest.fixture
def jobs(tmp_path):
    return Jobs(tmp_path)


def attention(q, k, v, seen):
    weights = np.where(seen, np.exp(q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])), 0)
    return weights / np.maximum(weights.sum(-1, keepdims=True), 1e-30) @ v


ATTENTION = "g (float[1,1,{},4] q, float[1,1,6,4] k, float[1,1,6,4] v) => (float[1,1,{},4] y) {}"
AHEAD = np.arange(6) - np.arange(6)[:, None]


@pytest.mark.parametrize("job", ["convert", "optimize"])
@pytest.mark.parametrize("opset", [13, 22, 24])
@pytest.mark.parametrize(
    ("attributes", "seen"),
    [
        ("is_causal = 1, left_window_size = 1", (AHEAD <= 0) & (AHEAD >= -1)),
        ("right_window_size = 2", AHEAD <= 2),
        ("left_window_size = 0, right_window_size = 0", AHEAD == 0),
    ],
    ids=["left", "right", "both"],
)
def test_attention_keeps_its_window(attributes, seen, opset, job, jobs):
    graph = ATTENTION.format(6, 6, f"{{ y = Attention <{attributes}> (q, k, v) }}")
    jobs.run(25, graph, job, "--opset", opset)
    feeds = {name: normal(1, 1, 6, 4) for name in "qkv"}
    jobs.check(feeds, attention(*feeds.values(), seen))


def test_attention_without_a_window_stays_one_node(jobs):
    graph = ATTENTION.format(6, 6, "{ y = Attention <left_window_size = -1> (q, k, v) }")
    assert judge.operators(jobs.model(25, graph, "convert", "--opset", 23)) == {"Attention": 1}
    feeds = {name: normal(1, 1, 6, 4) for name in "qkv"}
    jobs.check(feeds, attention(*feeds.values(), True))


@pytest.mark.parametrize("opset", [22, 23])
def test_causal_attention_over_an_outside_cache_is_aligned_to_its_end(opset, jobs):
    body = '<int64[1] filled = {5}> { y = Attention <is_causal = 1> (q, k, v, "", "", "", filled) }'
    jobs.run(24, ATTENTION.format(2, 2, body), "convert", "--opset", opset)
    feeds = {"q": normal(1, 1, 2, 4), "k": normal(1, 1, 6, 4), "v": normal(1, 1, 6, 4)}
    jobs.check(feeds, attention(*feeds.values(), AHEAD[3:5] <= 0))


@pytest.mark.parametrize("job", ["convert", "optimize"])
def test_a_query_that_sees_no_key_gives_zeros(job, jobs):
    seen = np.array([[0, 0, 0], [0, 1, 0], [0, 1, 1]])
    graph = f"""g (float[1,1,3,4] x) => (float[1,1,3,4] y) <bool[3,3] seen = {literal(seen)}> {{
        first = Attention (x, x, x, seen)
        y = Attention (first, first, first, seen) }}"""
    jobs.run(23, graph, job, "--opset", 22)
    x = normal(1, 1, 3, 4)
    first = attention(x, x, x, seen)
    jobs.check({"x": x}, attention(first, first, first, seen))


@pytest.mark.parametrize("ending", ["Identity", "Neg"])
def test_a_quantized_cache_is_not_taken_for_float(ending, jobs):
    graph = f"""g (float[1,1,32] q, float[1,1,16] k, float[1,1,16] v, int8[1,1,2,16] old_keys,
                   int8[1,1,2,16] old_values) => (float[1,1,32] y, int8[1,1,T,16] keys)
        <int32[1] last = {{2}}, int32 total = {{3}}, float[1] scale = {{0.05}}> {{
          y, cached, values = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 1,
              k_quant_type = "PER_TENSOR", v_quant_type = "PER_TENSOR", kv_cache_bit_width = 8>
              (q, k, v, old_keys, old_values, last, total, "", "", "", "", "", scale, scale)
          keys = {ending} (cached) }}"""
    result = jobs.model(21, graph, "optimize", "--fp16")
    (node,) = [it for it in result.graph.node if it.op_type == "GroupQueryAttention"]
    casts = {it.input[0] for it in result.graph.node if it.op_type == "Cast"}
    assert casts == {"q", "k", "v", node.output[0]}
    if judge.is_newer_than("1.26"):
        feeds = {"q": normal(1, 1, 32), "k": normal(1, 1, 16), "v": normal(1, 1, 16)}
        for name in ("old_keys", "old_values"):
            feeds[name] = RANDOM.integers(-20, 20, (1, 1, 2, 16), np.int8)
        original = onnx.parser.parse_model(jobs.source.read_text()).SerializeToString()
        expected = judge.session(original).run(None, feeds)
        actual = judge.session(jobs.output).run(None, feeds)
        assert judge.relative_error(actual[0], expected[0]) < 1e-2
        assert np.abs(actual[1].astype(int) - expected[1]).max() <= 1


X, W, C = normal(2, 3, 4), normal(4, 5), normal(5)
GELU = X / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (X + 0.044715 * X**3)))
IMAGE = normal(1, 2, 4, 4)
DIVIDENDS = np.float32([5.5, -5.5, 5.5, -5.5, 4, -4, 3, -3])
DIVISORS = np.float32([2, 2, -2, -2, -2, 2, np.inf, np.inf])
CENTRED = IMAGE - IMAGE.mean((0, 2, 3), keepdims=True)
SIGNAL, TAPS = normal(1, 2, 5), normal(2, 1, 2)
PADDED = np.pad(SIGNAL, [(0, 0), (0, 0), (2, 0)])

# The opset, the node, its inputs, and its outputs.
NEWER_NODES = {
    "floored Mod": (28, "Mod", [DIVIDENDS, DIVISORS], [np.mod(DIVIDENDS, DIVISORS)]),
    "long BitShift": (
        28,
        'BitShift <direction = "LEFT">',
        [np.uint32([1, 1, 1, 1]), np.uint32([3, 31, 32, 4000000000])],
        [np.uint32([8, 2**31, 0, 0])],
    ),
    "SpaceToDepth": (
        28,
        'SpaceToDepth <blocksize = 2, mode = "CRD">',
        [IMAGE],
        [IMAGE.reshape(1, 2, 2, 2, 2, 2).transpose(0, 1, 3, 5, 2, 4).reshape(1, 8, 2, 2)],
    ),
    "SwiGLU": (28, "SwiGLU <alpha = 2.0>", [X, X], [X * X / (1 + np.exp(-2 * X))]),
    "batched Gemm": (29, "Gemm <alpha = 2.0>", [X, W, C], [2 * X @ W + C]),
    "transposed Gemm": (29, "Gemm <transA = 1>", [X, W[:3]], [X.swapaxes(1, 2) @ W[:3]]),
    "Gemm of a vector": (29, "Gemm", [X[0, 0], W], [X[0, 0] @ W]),
    "GatherND by int32": (29, "GatherND", [W, np.int32([[3], [-4]])], [W[[3, 0]]]),
    "ScatterND by int32": (
        29,
        "ScatterND",
        [C, np.int32([[0]]), np.float32([7])],
        [np.float32([7, *C[1:]])],
    ),
    "HammingWindow": (29, "HammingWindow <periodic = 0>", [np.array(8)], [np.hamming(8)]),
    "MeanVarianceNormalization": (
        29,
        "MeanVarianceNormalization <epsilon = 0.5>",
        [IMAGE],
        [CENTRED / (CENTRED.std((0, 2, 3), keepdims=True) + 0.5)],
    ),
    "dilated CausalConvWithState": (
        29,
        "CausalConvWithState <dilation = 2>",
        [SIGNAL, TAPS],
        [PADDED[..., :5] * TAPS[:, :, 0] + SIGNAL * TAPS[:, :, 1], SIGNAL[..., 3:]],
    ),
    "GeGLU": (29, 'GeGLU <approximate = "tanh">', [X, X], [GELU * X]),
    "GroupedMatMul": (
        29,
        "GroupedMatMul",
        [X[:, :, 0], X, np.int64([[1], [0]])],
        [X[:, None, :, 0] @ X[::-1]],
    ),
    "Unpack": (
        29,
        "Unpack <bits = 3>",
        [np.uint8([136, 198, 250]), np.array(8)],
        [np.arange(8, dtype=np.uint8)],
    ),
}


def graph_of(operation, inputs, outputs):
    def declare(stem, arrays):
        names = [np.dtype(it.dtype).name.replace("float32", "float") for it in arrays]
        return ", ".join(
            f"{name.replace('float64', 'float')}{list(it.shape) or ''} {stem}{i}"
            for i, (name, it) in enumerate(zip(names, arrays, strict=True))
        )

    results = ", ".join(f"y{i}" for i in range(len(outputs)))
    operands = ", ".join(f"x{i}" for i in range(len(inputs)))
    interface = f"({declare('x', inputs)}) => ({declare('y', outputs)})"
    return f"g {interface} {{ {results} = {operation} ({operands}) }}"


@pytest.mark.parametrize("job", ["convert", "optimize"])
@pytest.mark.parametrize("name", NEWER_NODES)
def test_a_newer_node_is_spelled_out(name, job, jobs):
    opset, operation, inputs, outputs = NEWER_NODES[name]
    jobs.run(opset, graph_of(operation, inputs, outputs), job, "--opset", 21)
    jobs.check({f"x{i}": it for i, it in enumerate(inputs)}, *outputs)


@pytest.mark.parametrize(
    ("operation", "inputs", "output"),
    [
        ("Gemm", [X[0], W], X[0] @ W),
        ("Mod", [np.int32([-5]), np.int32([3])], np.int32([1])),
        ("Mod <fmod = 1>", [DIVIDENDS, DIVISORS], np.fmod(DIVIDENDS, DIVISORS)),
        ('SpaceToDepth <blocksize = 1, mode = "DCR">', [IMAGE], IMAGE),
        ("GatherND", [W, np.int64([[3]])], W[[3]]),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_node_that_the_older_operator_can_do_stays(operation, inputs, output, jobs):
    result = jobs.model(29, graph_of(operation, inputs, [output]), "convert", "--opset", 21)
    assert judge.operators(result) == {operation.split()[0]: 1}
    jobs.check({f"x{i}": it for i, it in enumerate(inputs)}, output)


def test_a_hamming_window_keeps_its_coefficients_up_and_down(jobs):
    graph = "g (int64 size) => (float[N] y) { y = HammingWindow (size) }"
    (node,) = jobs.model(17, graph, "convert", "--opset", 29).graph.node
    coefficients = {it.name: it.f for it in node.attribute}
    assert coefficients == pytest.approx({"alpha": 25 / 46, "beta": 21 / 46})
    command.run("convert", jobs.output, "-o", jobs.output.with_stem("back"), "--opset", 17)
    (node,) = onnx.load(jobs.output.with_stem("back")).graph.node
    assert (node.op_type, list(node.attribute)) == ("HammingWindow", [])


@pytest.mark.parametrize(
    ("opsets", "operation", "inputs", "reason"),
    [
        ((29, 28), 'ScatterND <reduction = "mean">', [C, np.int64([[0]]), C[:1]], "= mean"),
        ((29, 28), "Log1p", [C], "that opset has no Log1p; choose opset 29 or later"),
        ((28, 27), 'BitShift <direction = "LEFT">', [np.int32([1])] * 2, "may not be a"),
        ((27, 28), "ReduceLogSum", [np.int32([1])], "choose opset 27 or earlier"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_node_without_an_equivalent_is_refused(opsets, operation, inputs, reason, jobs):
    graph = graph_of(operation, inputs, inputs[:1])
    assert reason in jobs.run(opsets[0], graph, "convert", "--opset", opsets[1], status=3).stderr


@pytest.mark.parametrize(
    ("x", "nodes", "expected"),
    [
        (X, "p = Gemm (x, w)  y = Shape (p)", np.int64([2, 3, 5])),
        (normal(2, 4, 3), "p = Gemm <transA = 1> (x, w)  y = Shape (p)", np.int64([2, 3, 5])),
        (normal(2, 5, 4), "p = Gemm (x, w)  y = Mul (p, by_row)", lambda x: x @ W * C[:, None]),
        (W, "t = Transpose (x)  p = Gemm (t, w)  y = Add (p, c)", lambda x: x.T @ W + C),
    ],
    ids=["shape", "transposed shape", "scaled rows", "matrices"],
)
def test_passes_know_that_gemm_may_have_any_rank(x, nodes, expected, jobs):
    expected = expected(x) if callable(expected) else expected
    constants = f"float[4,5] w = {literal(W)}, float[5,1] by_row = {literal(C)}"
    interface = graph_of("", [x], [expected]).split("{")[0].replace("x0", "x").replace("y0", "y")
    jobs.run(29, f"{interface} <{constants}, float[5] c = {literal(C)}> {{ {nodes} }}", "optimize")
    optimized = jobs.output.rename(jobs.output.with_stem("optimized"))
    command.run("convert", optimized, "-o", jobs.output, "--opset", 21)
    jobs.check({"x": x}, expected)


def test_packed_weights_are_dequantized_to_the_new_type(jobs):
    graph = f"""g (float[2,1] x) => (float[2,32] y) <uint8[18] codes = {literal([0] * 18)}> {{
        w = DequantizePacked <format = "gguf:q4_0", shape = [1, 32]> (codes)
        y = MatMul (x, w) }}"""
    nodes = {it.op_type: it for it in jobs.model(29, graph, "convert", "--fp16").graph.node}
    attributes = {it.name: it.i for it in nodes["DequantizePacked"].attribute}
    assert attributes["output_dtype"] == onnx.TensorProto.FLOAT16
    assert nodes["MatMul"].input[1] == nodes["DequantizePacked"].output[0]


WEIGHT = normal(64, 64)
LAYER = f"""g (float[1,64] x) => (float[1,64] y)
    <float[64,64] w = {literal(WEIGHT)}, float one = {{1.0}}> {{
      copy = Identity (x)
      same = Mul (copy, one)
      y = MatMul (same, w) }}"""


@pytest.mark.parametrize("opset", [27, 28, 29])
def test_the_newest_opsets_are_optimized(opset, jobs):
    result = jobs.model(opset, LAYER, "optimize", "--fp16")
    assert judge.operators(result) == {"Cast": 2, "MatMul": 1}
    assert result.graph.initializer[0].data_type == onnx.TensorProto.FLOAT16


@pytest.mark.parametrize("flags", ["--fp16", "--int8 --min-elements 1", "--int4 --min-elements 1"])
def test_opset_28_is_verified(flags, jobs):
    assert "match" in jobs.run(28, LAYER, "optimize", *flags.split(), "--verify").stdout


@needs_opset_28
def test_quantizing_leaves_opset_28_where_the_runtime_cannot_dequantize(jobs):
    done = jobs.run(28, LAYER, "optimize", "--int4", "--min-elements", 1)
    assert "lowered from 28 to 27" in done.stdout
    assert judge.operators(onnx.load(jobs.output))["DequantizeLinear"] == 1
    x = normal(1, 64)
    jobs.check({"x": x}, x @ WEIGHT, tolerance=0.2)


def test_an_opset_past_the_newest_is_left_alone_with_a_warning(jobs):
    assert "its opset is 30" in jobs.run(30, LAYER, "optimize").stderr
    assert judge.operators(onnx.load(jobs.output))["Mul"] == 1
    assert not jobs.run(30, LAYER, "convert").stderr


@pytest.mark.parametrize(
    "flags", ["--fp16", "--bf16", "--fp32", "--int8", "--int4", "--passes fp16", "--opset 21"]
)
def test_what_cannot_be_done_past_the_newest_opset_is_refused(flags, jobs):
    assert "its opset is 30" in jobs.run(30, LAYER, "optimize", *flags.split(), status=3).stderr
    assert not jobs.output.exists()


@pytest.mark.parametrize(("opset", "version"), [(27, 13), (28, 14), (29, 14)])
def test_lowest_ir_version(opset, version, jobs):
    graph = "g (float[2] x) => (float[2] y) { y = Abs (x) }"
    assert jobs.model(21, graph, "convert", "--opset", opset).ir_version == version
