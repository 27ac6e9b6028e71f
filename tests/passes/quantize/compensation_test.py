"""--rounding compensated, the default with --calibration."""

import numpy as np
import pytest

from tests.passes.quantize.support import build, normal, quantize
from tests.support import command, judge

_PRODUCT = "g (float[N,%d] x) => (float[N,40] y) { y = MatMul(x, w) }"


def _tokens(width, seed, count=512):
    """Channels that have much in common, as a trained model's have."""
    mix = normal(8, width, seed=99)
    return {"x": normal(count, 8, seed=seed) @ mix + normal(count, width, seed=seed) / 10}


def _gain(folder, model, flags, samples, unseen):
    """The error on unseen inputs, as a share of that of rounding to nearest."""
    nearest = quantize(folder, model, *flags, "--rounding", "nearest", samples=samples)
    plain = nearest.error(unseen)
    return quantize(folder, model, *flags, samples=samples).error(unseen) / plain


@pytest.mark.parametrize("target", ["onnx", "ort-cpu"])
@pytest.mark.parametrize(
    "flags", ["--int4", "--int4 --asymmetric", "--int4 --block-size 16", "--int4 --block-size 128"]
)
@pytest.mark.parametrize("width", [128, 75])
def test_errors_cancel_on_inputs_that_were_not_seen(target, flags, width, tmp_path):
    model = build(_PRODUCT % width, {"w": normal(width, 40)})
    flags = [*flags.split(), "--target", target]
    assert _gain(tmp_path, model, flags, [_tokens(width, 1)], _tokens(width, 2)) < 0.5


def test_eight_bits_gain_too(tmp_path):
    model = build(_PRODUCT % 128, {"w": normal(128, 40)})
    flags = ["--weight-bits", 8, "--target", "ort-cuda"]
    assert _gain(tmp_path, model, flags, [_tokens(128, 1)], _tokens(128, 2)) < 0.5


def test_a_wide_input_is_taken_in_spans(tmp_path):
    model = build(_PRODUCT % 4200, {"w": normal(4200, 40)})
    assert _gain(tmp_path, model, ["--int4"], [_tokens(4200, 1)], _tokens(4200, 2)) < 0.5


def test_a_few_tokens_do_no_harm(tmp_path):
    model = build(_PRODUCT % 256, {"w": normal(256, 40)})
    seen, unseen = {"x": normal(4, 256)}, {"x": normal(256, 256, seed=1)}
    assert _gain(tmp_path, model, ["--int4"], [seen], unseen) < 1.05


def test_a_later_weight_makes_up_for_an_earlier_one(tmp_path):
    """The table's errors shrink with its rows, so the product can undo most of them."""
    text = """g (int64[N] ids) => (float[N,40] y) { x = Gather(table, ids) y = MatMul(x, w) }"""
    model = build(text, {"table": normal(12, 128), "w": normal(128, 40)})
    feeds = {"ids": np.arange(1200) % 12}
    assert _gain(tmp_path, model, ["--int4"], [feeds], feeds) < 0.4


def test_a_huge_value_that_moves_to_another_token_does_no_harm(tmp_path):
    """The token with the best score gets the spike, and rounding the table changes which it is."""
    text = """g (int64[B,T] ids) => (float[B,T,40] y)
        <int64 first = {0}, float sharpness = {1000}, int64[1] last = {2}> {
        x = Gather(table, ids) scores = Gather<axis = 2>(x, first) sharp = Mul(scores, sharpness)
        winner = Softmax<axis = 1>(sharp) column = Unsqueeze(winner, last) huge = Mul(column, spike)
        h = Add(x, huge) y = MatMul(h, w) }"""
    table = normal(4000, 128)
    table[:, 0] = 1 + table[:, 0] / 100
    model = build(text, {"table": table, "spike": normal(128) * 30, "w": normal(128, 40)})
    seen, unseen = ({"ids": np.random.default_rng(it).integers(0, 4000, (8, 128))} for it in (1, 2))
    result = quantize(tmp_path, model, "--int4", samples=[seen])
    expected, actual = (
        judge.session(it).run(None, unseen)[0] for it in (model.SerializeToString(), result.path)
    )
    errors = np.linalg.norm(actual - expected, axis=2) / np.linalg.norm(expected, axis=2)
    assert np.median(errors) < 0.14


def test_a_shared_weight_serves_all_its_inputs(tmp_path):
    text = """g (float[N,128] x, float[N,128] z) => (float[N,40] a, float[N,40] b) {
        a = MatMul(x, w) b = MatMul(z, w) }"""
    model = build(text, {"w": normal(128, 40)})
    seen, unseen = (
        _tokens(128, it) | {"z": _tokens(128, it)["x"][:, ::-1].copy()} for it in (1, 2)
    )
    assert _gain(tmp_path, model, ["--int4"], [seen], unseen) < 0.6


def test_a_tied_table_stays_fit_to_be_looked_up(tmp_path):
    text = """g (float[N,128] x, int64[M] ids) => (float[N,40] y, float[M,128] rows) {
        y = Gemm<transB = 1>(x, table) rows = Gather(table, ids) }"""
    model = build(text, {"table": normal(40, 128)})
    feeds = _tokens(128, 1) | {"ids": np.arange(40)}
    result = quantize(tmp_path, model, "--int4", "--target", "ort-cpu", samples=[feeds])
    assert "compensated" in result.notes("weights quantized")["table"]["text"]
    assert result.error(feeds) < 0.12


def test_a_smoothed_weight_is_compensated_for_its_smoothed_input(tmp_path):
    text = """g (float[N,128] x) => (float[N,40] y) {
        h = LayerNormalization(x, gain) y = MatMul(h, w) }"""
    gain = np.where(np.arange(128) % 32 == 0, 20, 1).astype("f")
    model = build(text, {"gain": gain, "w": normal(128, 40) / gain[:, None]})
    flags = ["--int4", "--target", "ort-cpu"]
    assert _gain(tmp_path, model, flags, [_tokens(128, 1)], _tokens(128, 2)) < 0.7
    assert b"w_smoothing" in (tmp_path / "out.onnx").read_bytes()


def test_what_the_samples_do_not_show_is_rounded_to_nearest(tmp_path):
    text = """g (float[N,128] x, float[N,128] zeros, bool c) => (float[N,40] y, float[N,40] z) {
        z = MatMul(zeros, unused)
        y = If(c) <then_branch = t () => (float[N,40] a) { p = Neg(x) a = MatMul(p, taken) },
                   else_branch = e () => (float[N,40] b) { q = Abs(x) b = MatMul(q, missed) }> }"""
    names = ["unused", "taken", "missed"]
    model = build(text, {it: normal(128, 40, seed=i) for i, it in enumerate(names)})
    feeds = _tokens(128, 1) | {"zeros": np.zeros((512, 128), "f"), "c": np.array(True)}
    result = quantize(tmp_path, model, "--int4", samples=[feeds])
    notes = result.notes("weights quantized")
    assert ["compensated" in notes[it]["text"] for it in names] == [False, True, False]
    assert result.error(feeds | {"c": np.array(False), "zeros": feeds["x"]}) < 0.15


@pytest.mark.parametrize("spoiler", [np.nan, np.inf, 1e30])
def test_wild_samples_spoil_no_weight(spoiler, tmp_path):
    seen = _tokens(128, 1)
    seen["x"][3, 5] = spoiler
    result = quantize(
        tmp_path, build(_PRODUCT % 128, {"w": normal(128, 40)}), "--int4", samples=[seen]
    )
    assert result.error(_tokens(128, 2)) < 0.11


def test_the_bytes_do_not_depend_on_threads_or_memory(tmp_path):
    text = """g (float[N,400] x) => (float[N,300] y) {
        p = MatMul(x, u) t = Tanh(p) y = MatMul(t, w) }"""
    model = build(text, {"u": normal(400, 400) / 20, "w": normal(400, 300)})
    samples = [_tokens(400, seed, count) for seed, count in enumerate([700, 30, 200])]
    results = {
        quantize(tmp_path, model, "--int4", *flags, samples=samples).path.read_bytes()
        for flags in (
            ["--threads", 1],
            ["--threads", 5, "--run-memory", "1MiB", "--max-memory", "8MiB"],
        )
    }
    assert len(results) == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--int4 --rounding compensated", "needs sample inputs"),
        ("--int8 --rounding compensated", "needs --int4"),
        ("--rounding nearest", "needs --int4"),
    ],
)
def test_refusals(flags, message, tmp_path):
    model = command.TESTDATA / "exports/tiny_bert.onnx"
    result = command.run("optimize", model, "-o", tmp_path / "o.onnx", *flags.split(), status=2)
    assert message in result.stderr
