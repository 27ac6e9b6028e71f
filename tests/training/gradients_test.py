"""Every gradient rule, and every loss, against finite differences."""

import re

import numpy as np
import onnx
import pytest

from tests.support import judge
from tests.training import support

UNARY = """Abs Cos Elu Erf Exp HardSigmoid HardSwish Identity LeakyRelu Neg Relu
    Sigmoid Sin Softplus Tanh Softmax LogSoftmax Softmax<axis=0> LogSoftmax<axis=0> Transpose
    Flatten<axis=0> Trilu Trilu<upper=0> Cast<to=1> Dropout Gelu Gelu<approximate="tanh">"""
REDUCTIONS = "ReduceSum ReduceMean ReduceMax ReduceMin ReduceL2 ReduceLogSumExp"
BINARY = "Add Sub Mul Max Min Sum"
WINDOWS = [
    "",
    "pads=[1,0,2,1]",
    "strides=[2,3], pads=[1,1,1,1]",
    'strides=[2,2], auto_pad="SAME_UPPER"',
    'strides=[2,2], auto_pad="SAME_LOWER"',
    "dilations=[2,1], strides=[1,2]",
]
IMAGE = "float[2,2,6,5] w"


def attributes(*parts):
    return "<" + ", ".join(filter(None, parts)) + ">" if any(parts) else ""


# The weights, and the nodes that compute y from them. x is float[N,3], and ids is int64[N,2].
CASES = [
    *(("float[2,3] w", f"a = {op} (w) b = Sum (a, a) y = Mul (b, b)") for op in UNARY.split()),
    *(
        ("float[2,3] w", f"a = {op} (w) y = Mul (a, w)")
        for op in ("Ceil", "Floor", "Round", "Sign")
    ),
    *(("float[2,3] pos", f"y = {op} (pos)") for op in ("Log", "Reciprocal", "Sqrt")),
    *(("float[2,1,3] w, float[4,1] v", f"y = {op} (w, v)") for op in BINARY.split()),
    ("float[2,3] w", "y = Max (w, w)"),
    ("float[2,3] w", "y = Mul (w, w)"),
    ("float[2,1] w, float[3] pos", "y = Div (w, pos)"),
    ("float[2,3] pos, float[3] w", "y = Pow (pos, w)"),
    ("float[2,3] w, int64 n = {3}", "y = Pow (w, n)"),
    ("float[2,3] w, float[3] v", "y = PRelu (w, v)"),
    ("float[2,3] w, float low = {-0.5}, float high = {0.9}", "y = Clip (w, low, high)"),
    ("float[2,3] w, float[2] pos", "high = ReduceMin<keepdims=0> (pos) y = Clip (w, , high)"),
    (
        "float[3] w, float[1] v, float zero = {0}",
        "c = Less (x, zero) a = Add (v, v) y = Where (c, w, a)",
    ),
    ("float[2,3] w", "a = Cast<to=11> (w) b = Mul (a, a) y = CastLike (b, x)"),
    *(
        ("float[2,3] w", f"a = {op}<seed=1.0> (w) b = Sub (a, a) c = Add (b, w) y = Mul (c, w)")
        for op in ("RandomNormalLike", "RandomUniformLike")
    ),
    *(
        (
            "float[2,2,3,3] w, float[2,2,2,3] v" + (", float[2] c" if "group" not in it else ""),
            f"y = ConvTranspose{attributes(it)} (w, v{', c' if 'group' not in it else ''})",
        )
        for it in [
            *WINDOWS[:4],
            *WINDOWS[5:],
            'strides=[2,1], auto_pad="SAME_LOWER"',
            "strides=[2,2], output_padding=[1,0], pads=[0,1,1,0]",
            "strides=[2,2], output_shape=[5,6]",
            "group=2",
        ]
    ),
    *(
        (
            f"float[1,2,3,4] w, {size}",
            f"y = Resize<{mode}> (w, , {'s' if 'float' in size else ', s'})",
        )
        for mode in (
            'mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor"',
            'mode="linear"',
            'mode="linear", coordinate_transformation_mode="align_corners"',
            'mode="linear", antialias=1',
            'mode="cubic"',
        )
        for size in (
            "float[4] s = {1, 1, 2, 0.6}",
            "float[4] s = {1, 1, 1.3, 2}",
            "int64[4] s = {1, 2, 2, 7}",
        )
    ),
    ("float[2,3] w, float[1] s = {2}", "y = Resize<axes=[1]> (w, , s)"),
    # Whether these broadcast depends on the run.
    ("float[3] w", "a = Mul (x, w) b = Mul (other, w) y = Mul (a, b)"),
    ("float[3] w", "a = Mul (x, w) s = Shape (other) y = Expand (a, s)"),
    ("float[3] w", "a = Mul (x, w) b = Squeeze (a) y = Mul (b, w)"),
    *(
        (
            f"float[2,3,2] w, int64[{axes.count(',') + 1}] axes = {{{axes}}}",
            f"y = {op}<keepdims={keep}> (w, axes)",
        )
        for op in REDUCTIONS.split()
        for axes, keep in (("1", 1), ("0, -1", 0))
    ),
    *(("float[3] w", f"a = Mul (x, w) y = {op}<keepdims=0> (a)") for op in REDUCTIONS.split()),
    *(
        (f"float[{left}] w, float[{right}] v", "y = MatMul (w, v)")
        for left, right in [
            ("2,3", "3,4"),
            ("2,2,3", "3,4"),
            ("2,3", "2,3,4"),
            ("2,1,2,3", "3,3,2"),
            ("3", "3"),
            ("3", "3,2"),
            ("3", "2,3,2"),
            ("2,2,3", "3"),
        ]
    ),
    ("float[3,3] w", "a = MatMul (x, w) y = MatMul (a, w)"),
    *(
        (
            "float[3,3] w, float[3,3] v, float[3] c",
            f"y = Gemm<transA={a}, transB={b}, alpha=0.5, beta=2.0> (w, v, c)",
        )
        for a in (0, 1)
        for b in (0, 1)
    ),
    ("float[2,3,4] w", "y = Transpose<perm=[1,2,0]> (w)"),
    ("float[3] w, int64[2] s = {3, -1}", "a = Mul (x, w) y = Reshape (a, s)"),
    (
        "float[2,1,3] w, int64[1] one = {1}, int64[1] zero = {0}",
        "a = Squeeze (w, one) b = Tanh (a) y = Unsqueeze (b, zero)",
    ),
    ("float[2,3] w, float[1,3] v", "y = Concat<axis=-2> (w, x, v, w)"),
    ("float[2,6] w", "a, b, c = Split<axis=1, num_outputs=3> (w) y = Mul (b, c)"),
    *(
        (
            f"float[4,5] w, int64[2] s = {{{s}}}, int64[2] e = {{{e}}}, "
            f"int64[2] a = {{1, 0}}, int64[2] p = {{{p}}}",
            "y = Slice (w, s, e, a, p)",
        )
        for s, e, p in (("1, -3", "-1, 99", "1, 1"), ("-1, 0", "-99, 4", "-2, 3"))
    ),
    ("float[6,3] w, int64[1] zero = {0}", "n = Shape<end=1> (x) y = Slice (w, zero, n)"),
    ("float[6,3] w, int64[1] far = {99}", "n = Shape<end=1> (x) y = Slice (w, n, far)"),
    *(
        ("float[3,4] w, int64[4] p = {1, 2, 2, 0}", f'y = Pad<mode="{mode}"> (w, p)')
        for mode in ("constant", "reflect", "edge")
    ),
    (
        "float[3,4] w, int64[2] p = {-1, 2}, int64[1] a = {-1}",
        "v = ReduceMean<keepdims=0> (w) y = Pad (w, p, v, a)",
    ),
    ("float[4,3] w", "y = Gather (w, ids)"),
    ("float[2,4,3] w", "y = Gather<axis=-2> (w, ids)"),
    ("float[3] w, int64 last = {-1}", "a = Mul (x, w) y = Gather (a, last)"),
    ("float[4,3] w", "y = GatherElements (w, ids)"),
    ("float[4,4,2] w", "y = GatherND (w, ids)"),
    ("float[2,3] w, int64[2] r = {2, 3}", "y = Tile (w, r)"),
    ("float[2,3] w, int64 a = {1}", "y = CumSum<exclusive=1> (w, a)"),
    ("float[2,2,3] w, float[3] v, float[3] c", "y = LayerNormalization (w, v, c)"),
    ("float[2,2,3] w, float[2,3] v", "y = LayerNormalization<axis=1, epsilon=0.1> (w, v)"),
    ("float[2,2,3] w, float[2] v, float[2] c", "y = InstanceNormalization (w, v, c)"),
    (
        "float[3,2] w, float[2] v, float[2] c, float[2] m, float[2] pos",
        "y = BatchNormalization (w, v, c, m, pos)",
    ),
    (
        "float[2,2,3] w, float[2] v, float[2] c, float[2] m, float[2] pos",
        "y, a, b = BatchNormalization<training_mode=1> (w, v, c, m, pos)",
    ),
    *(
        (f"{IMAGE}, float[3,2,3,2] k, float[3] c", f"y = Conv{attributes(it)} (w, k, c)")
        for it in WINDOWS
    ),
    ("float[2,4,7] w, float[6,2,3] k", "y = Conv<group=2, strides=[2]> (w, k)"),
    ("float[1,1,3,4,3] w, float[2,1,2,2,2] k", "y = Conv (w, k)"),
    (
        "float[3] w, float[2,1,2,2] k, int64[2] a = {0, 1}",
        "p = Mul (x, w) q = Unsqueeze (p, a) y = Conv<strides=[2,2], pads=[1,1,1,1]> (q, k)",
    ),
    *(
        (IMAGE, f"y = {op}{attributes('kernel_shape=[3,2]', it)} (w)")
        for op in ("MaxPool", "AveragePool")
        for it in [*WINDOWS, "strides=[2,2], ceil_mode=1"]
    ),
    (IMAGE, "y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1> (w)"),
    *(
        (IMAGE, f"y = {op}<kernel_shape=[2,2], strides=[2,2], ceil_mode=1{more}> (w)")
        for op, more in (
            ("MaxPool", ""),
            ("MaxPool", ", dilations=[2,1]"),
            ("AveragePool", ""),
            ("AveragePool", ", pads=[1,0,0,0], count_include_pad=1"),
        )
    ),
    ("float[3,3] w", "e = EyeLike (w) y = Mul (w, e)"),
    (
        "float[3,4] w, int64[4] p = {1, 2, 2, 0}, float v = {3}",
        'y = Pad<mode="reflect"> (w, p, v)',
    ),
    (IMAGE, "y = AveragePool<kernel_shape=[3,3], pads=[0,0,2,1], count_include_pad=1> (w)"),
    (IMAGE, "y = GlobalAveragePool (w)"),
]

INPUTS = "float[N,3] x, float[M,3] other, int64[N,2] ids"


def gradient_session(proto, folder, *flags, optimized=False):
    support.generate(proto, folder, "--portable", *flags)
    return judge.session(folder / "out/gradient_model.onnx", optimized)


def run(session, feeds):
    values = session.run(None, {it.name: feeds[it.name] for it in session.get_inputs()})
    return dict(zip([it.name for it in session.get_outputs()], values, strict=True))


def finite_differences(loss, values, step=4e-3):
    gradient = np.zeros(values.shape)
    for index in np.ndindex(values.shape):
        up, down = values.copy(), values.copy()
        up[index] += step
        down[index] -= step
        gradient[index] = (loss(up) - loss(down)) / float(up[index] - down[index])
    return gradient


def forward_session(proto):
    """The original, with weights that a run may override."""
    copy = onnx.ModelProto.FromString(proto.SerializeToString())
    for it in copy.graph.initializer:
        copy.graph.input.append(onnx.helper.make_tensor_value_info(it.name, it.data_type, it.dims))
    return judge.session(copy.SerializeToString())


def check(proto, folder, feeds, target, loss_of, flags=()):
    weights, forward = support.weights(proto), forward_session(proto)
    for optimized in (False, True):
        session = gradient_session(proto, folder, *flags, optimized=optimized)
        actual = run(session, feeds | target | weights)
        expected = loss_of(forward.run(None, feeds)[0].astype(np.float64))
        assert actual.pop("loss") == pytest.approx(expected, rel=1e-4)
        assert actual
        for output, gradient in actual.items():
            name = output.removesuffix("_grad")

            def loss(values, name=name):
                return loss_of(forward.run(None, feeds | {name: values})[0].astype(np.float64))

            assert judge.relative_error(gradient, finite_differences(loss, weights[name])) < 5e-3, (
                name
            )
    return set(actual)


@pytest.mark.parametrize(("declarations", "nodes"), CASES, ids=[it[1] for it in CASES])
def test_rule(declarations, nodes, tmp_path):
    proto = support.model(f"g ({INPUTS}) => (float[] y) <{declarations}> {{ {nodes} }}", opset=20)
    rng = np.random.default_rng(1)
    is_dynamic = re.search(r"\b(x|other|ids)\b", nodes)
    for n, m in ((3, 3), (1, 3), (4, 1)) if is_dynamic else ((1, 1),):
        feeds = {
            "x": support.distinct_values((n, 3), rng),
            "other": support.distinct_values((m, 3), rng),
            "ids": rng.integers(-2, 2, (n, 2)),
        }
        y = forward_session(proto).run(None, feeds)[0]
        target = rng.normal(size=y.shape).astype(np.float32)
        trained = check(
            proto, tmp_path, feeds, {"target": target}, lambda y, t=target: np.mean((y - t) ** 2)
        )
        weights = {f"{it}_grad" for it in re.findall(r"float\[[\d,]+\] (\w+)", declarations)}
        constants = {"BatchNorm": {"m_grad", "pos_grad"}, "Resize": {"s_grad"}}
        assert trained == weights.difference(*(constants[op] for op in constants if op in nodes))


HEADS = "float[2,4,3,2] w, float[2,2,3,2] k, float[2,2,3,2] v"
NEWER = [
    (
        "float[2,4,3] w, float[4] pos, float[4] c",
        "y = GroupNormalization<num_groups=2> (w, pos, c)",
    ),
    ("float[2,2,3] w, float[3] v", "y = RMSNormalization (w, v)"),
    (HEADS, "y = Attention (w, k, v)"),
    # ONNX Runtime 1.26, which judges, gets a cap wrong together with a mask.
    (HEADS, "y = Attention<is_causal=1, scale=0.3> (w, k, v)"),
    (HEADS, "y = Attention<softcap=2.0> (w, k, v)"),
    (HEADS + ", float[3,3] m", "y = Attention (w, k, v, m)"),
    (HEADS + ", bool[3,3] m = {1,0,0, 1,0,1, 0,1,1}", "y = Attention (w, k, v, m)"),
    ("float[2,3,4] w, float[2,3,4] k", "y = Attention<q_num_heads=2, kv_num_heads=2> (w, k, k)"),
    *(
        ("float[1,2,3,4] w, float[1,3,2] c, float[1,3,2] s", f"y = RotaryEmbedding{it} (w, c, s)")
        for it in ("", "<interleaved=1>")
    ),
    (
        "float[1,2,8] w, float[3,1] c, float[3,1] s, int64[1,2] at = {2, 0}",
        "y = RotaryEmbedding<num_heads=2, rotary_embedding_dim=2> (w, c, s, at)",
    ),
]


@pytest.mark.parametrize(("declarations", "nodes"), NEWER, ids=[it[1] for it in NEWER])
def test_fused_operator(declarations, nodes, tmp_path):
    proto = support.model(f"g () => (float[] y) <{declarations}> {{ {nodes} }}", opset=23)
    target = np.ones(forward_session(proto).run(None, {})[0].shape, np.float32)
    trained = check(proto, tmp_path, {}, {"target": target}, lambda y: np.mean((y - target) ** 2))
    assert len(trained) == declarations.count("float")


def log_softmax(logits):
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


SEQUENCES = "g (float[B,S,3] x) => (float[B,S,5] y) <float[3,5] w> { y = MatMul (x, w) }"
X = {"x": np.random.default_rng(2).normal(size=(2, 4, 3)).astype(np.float32)}
TARGET = np.random.default_rng(3).random((2, 4, 5), np.float32)
LABELS = np.array([[0, 4, -100, 2], [1, 1, 3, -100]])
LOSSES = {
    "mse": lambda y: np.mean((y - TARGET) ** 2),
    "l1": lambda y: np.mean(np.abs(y - TARGET)),
    "bce-with-logits": lambda y: np.mean(np.logaddexp(0, y) - y * TARGET),
    "cross-entropy": lambda y: -np.mean(log_softmax(y)[LABELS >= 0, LABELS[LABELS >= 0]]),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_loss(loss, tmp_path):
    target = {"target": TARGET, "labels": LABELS}
    check(support.model(SEQUENCES), tmp_path, X, target, LOSSES[loss], ["--loss", loss])
    onnx.checker.check_model(tmp_path / "out/gradient_model.onnx", full_check=True)


@pytest.mark.parametrize("loss", ["bce-with-logits", "cross-entropy"])
def test_large_logits_stay_finite(loss, tmp_path):
    proto = support.model(SEQUENCES)
    w = support.weights(proto)["w"] * 1e4
    session = gradient_session(proto, tmp_path, "--loss", loss)
    actual = run(session, X | {"target": TARGET, "labels": LABELS, "w": w})
    assert actual["loss"] == pytest.approx(LOSSES[loss](X["x"].astype(np.float64) @ w), rel=1e-4)
    assert np.isfinite(actual["w_grad"]).all()


def test_labels_that_are_all_ignored_or_out_of_range(tmp_path):
    proto = support.model(SEQUENCES)
    session = gradient_session(proto, tmp_path, "--loss", "cross-entropy")
    feeds = X | support.weights(proto)
    actual = run(session, feeds | {"labels": np.full((2, 4), -100)})
    assert actual["loss"] == 0 and not actual["w_grad"].any()
    for label in (-1, 5):
        with pytest.raises(Exception, match="range|bounds"):
            run(session, feeds | {"labels": np.full((2, 4), label)})


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("rows", [(1, 4), (2, 1), (4, 2)])
def test_a_target_of_another_shape_fails(loss, rows, tmp_path):
    proto = support.model(SEQUENCES)
    session = gradient_session(proto, tmp_path, "--loss", loss, optimized=True)
    targets = {"target": np.zeros((*rows, 5), "f"), "labels": np.zeros(rows, np.int64)}
    with pytest.raises(Exception, match="does_not_have_the_shape_of_the_prediction"):
        run(session, X | targets | support.weights(proto))


HEAD = """g (float[B,S,3] x) => (float[B,S,5] y) <float[3,3] w, float[3] pos, float[3,5] v> {
  p = MatMul (x, w)
  mixed = %s (p%s)
  n = LayerNormalization (mixed, pos)
  r = Add (n, x)
  y = MatMul (r, v)
}"""


@pytest.mark.parametrize(
    ("node", "flags", "skipping"),
    [
        (("Softmax<axis=-1>", ""), [], ["w", "pos", "v"]),
        (("Softmax<axis=1>", ""), [], ["pos", "v"]),
        (("Softmax<axis=-1>", ""), ["--extra-output", "r"], ["v"]),
        (("Softmax<axis=-1>", ""), ["--extra-output", "y"], []),
    ],
)
def test_ignored_tokens_skip_the_nodes_that_treat_each_by_itself(node, flags, skipping, tmp_path):
    proto = support.model(HEAD % node)
    flags = ["--loss", "cross-entropy", *flags]
    check(proto, tmp_path, X, {"labels": LABELS}, LOSSES["cross-entropy"], flags)
    model = onnx.load(tmp_path / "out/gradient_model.onnx")
    readers = {
        weight: next(it.output[0] for it in model.graph.node if weight in it.input[1:])
        for weight in ("w", "pos", "v")
    }
    model.graph.output.extend(onnx.ValueInfoProto(name=it) for it in readers.values())
    values = run(
        judge.session(model.SerializeToString()), X | {"labels": LABELS} | support.weights(proto)
    )
    # Six labels count, and one row is spare.
    assert [weight for weight, name in readers.items() if len(values[name]) == 7] == skipping


def test_a_lookup_in_half_precision(tmp_path):
    text = """g () => (float[3] y) <float[2] w, int64[3] ids = {1, 1, 0}> {
      h = Cast<to=10> (w)  r = Gather (h, ids)  y = Cast<to=1> (r)
    }"""
    feeds = {"w": np.array([1.5, 3], "f"), "target": np.zeros(3, "f")}
    gradient = run(gradient_session(support.model(text), tmp_path), feeds)["w_grad"]
    np.testing.assert_allclose(gradient, [1, 4], rtol=1e-3)


def test_dropout_passes_the_gradient_where_it_passed_the_value(tmp_path):
    text = """g () => (float[8,8] y) <float[8,8] w, float ratio = {0.25}, bool on = {1}> {
      y = Dropout (w, ratio, on)
    }"""
    session = gradient_session(support.model(text), tmp_path)
    actual = run(session, {"w": np.ones((8, 8), "f"), "target": np.zeros((8, 8), "f")})
    kept = actual["w_grad"] != 0
    assert 32 < kept.sum() < 64
    assert actual["loss"] == pytest.approx(kept.mean() / 0.75**2)
    np.testing.assert_allclose(actual["w_grad"][kept], 2 / 0.75**2 / 64, rtol=1e-6)


def test_a_fully_masked_row_under_a_guard_has_no_gradient(tmp_path):
    text = """g (float[2,3] mask) => (float[2,3] y) <float[2,3] w, float zero = {0}> {
      s = Add (w, mask)
      p = Softmax (s)
      bad = IsNaN (p)
      y = Where (bad, zero, p)
    }"""
    proto = support.model(text)
    feeds = {"mask": np.array([[0, 0, 0], [-np.inf] * 3], "f"), "target": np.eye(2, 3, dtype="f")}
    gradient = run(gradient_session(proto, tmp_path), feeds | support.weights(proto))["w_grad"]
    assert np.isfinite(gradient).all() and gradient[0].all() and not gradient[1].any()


def test_an_input_of_the_head_that_broadcasts_in_a_run(tmp_path):
    proto = support.model("""g (float[B,S,3] x, float[B,S,3] c) => (float[B,S,5] y)
    <float[3,3] w, float[3,5] v> {
      p = MatMul (x, w)  mixed = Softmax<axis=1> (p)  r = Add (mixed, c)  y = MatMul (r, v)
    }""")
    feeds = X | {"c": X["x"][:, :1]}
    check(
        proto,
        tmp_path,
        feeds,
        {"labels": LABELS},
        LOSSES["cross-entropy"],
        ["--loss", "cross-entropy"],
    )
    assert judge.operators(onnx.load(tmp_path / "out/eval_model.onnx"))["MatMul"] == 2


def test_cross_entropy_scatters_into_its_gradient_and_makes_no_zeros(tmp_path):
    support.generate(support.model(SEQUENCES), tmp_path, "--loss", "cross-entropy")
    nodes = onnx.load(tmp_path / "out/training_model.onnx").graph.node
    makers = {it.output[0]: it.op_type for it in nodes}
    assert [makers[it.input[0]] for it in nodes if it.op_type == "ScatterElements"] == ["Exp"]
