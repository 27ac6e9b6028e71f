"""With samples, the frequent and the rare tokens of a vocabulary get a format each."""

import numpy as np
import pytest

from tests.passes.quantize.support import build, normal, quantize
from tests.support import judge

_TOKENS = 8192
_FREQUENT = [{"ids": np.random.default_rng(seed).integers(0, 1024, (2, 24))} for seed in range(3)]
_EDGES = {"ids": np.array([[0, 1023, 1024, 8191], [-1, -7168, -7169, -8192]])}


def _decoder(tokens=_TOKENS, ids="int64"):
    """Its bias makes the frequent tokens the likely ones."""
    text = f"""g ({ids}[B,S] ids) => (float[B,S,{tokens}] logits) {{
        x = Gather(table, ids) p = MatMul(x, w) h = Tanh(p)
        head = Transpose(table) scores = MatMul(h, head) logits = Add(scores, bias) }}"""
    bias = np.where(np.arange(tokens) < 1024, 5, 0).astype("f")
    return build(text, {"table": normal(tokens, 64) / 4, "w": normal(64, 64) / 4, "bias": bias})


def _formats(result):
    notes = result.notes("weights by sensitivity")
    return {name: note["text"].split(": ")[-1][:6] for name, note in notes.items()}


@pytest.mark.parametrize("target", ["onnx", "ort-cpu"])
def test_the_frequent_tokens_get_more_bits(target, tmp_path):
    flags = "--max-size", 390_000, "--target", target, "--verify"
    result = quantize(tmp_path, _decoder(), *flags, samples=_FREQUENT)
    assert [_formats(result)[f"table_{it}"] for it in ("frequent", "rare")] == ["8 bits", "4 bits"]
    assert result.path.stat().st_size <= 390_000
    assert result.error(*_FREQUENT) < 0.06 and result.error(_EDGES) < 0.1


@pytest.mark.parametrize("target", ["onnx", "ort-cpu"])
def test_int4_keeps_8_bits_for_the_frequent_tokens(target, tmp_path):
    result = quantize(tmp_path, _decoder(), "--int4", "--target", target, samples=_FREQUENT)
    notes = result.notes("weights quantized")
    assert ": 8 bits" in notes["table_frequent"]["text"]
    assert all(": 4 bits" in notes[it]["text"] for it in ("table_rare", "w"))
    assert result.error(*_FREQUENT) < 0.06


def test_int4_leaves_a_table_whole_that_is_only_looked_up(tmp_path):
    text = "g (int64[B,S] ids) => (float[B,S,64] y) { y = Gather(table, ids) }"
    model = build(text, {"table": normal(_TOKENS, 64)})
    result = quantize(tmp_path, model, "--int4", samples=_FREQUENT)
    assert result.notes("weights quantized").keys() == {"table"}


@pytest.mark.parametrize("ids", ["int64", "int32"])
def test_every_id_finds_its_row_and_no_other_does(ids, tmp_path):
    samples = [{"ids": it["ids"].astype(ids)} for it in (_EDGES, *_FREQUENT)]
    result = quantize(tmp_path, _decoder(ids=ids), "--max-size", "2MiB", samples=samples)
    assert "table_rare" in _formats(result) and result.error(*samples) < 0.01
    with pytest.raises(Exception, match="out of data bounds"):
        judge.session(result.path).run(None, {"ids": np.array([[_TOKENS]], ids)})


def test_an_untied_head_with_a_bias_is_cut(tmp_path):
    text = (
        f"g (float[N,32] x) => (float[N,{_TOKENS}] y) {{ y = Gemm<transB=1, alpha=2.0>(x, w, b) }}"
    )
    model = build(text, {"w": normal(_TOKENS, 32), "b": normal(_TOKENS)})
    samples = [{"x": normal(40, 32, seed=seed)} for seed in range(3)]
    result = quantize(tmp_path, model, "--max-size", 400_000, samples=samples)
    assert _formats(result).keys() == {"w_frequent", "w_rare"} and result.error(*samples) < 0.01


@pytest.mark.parametrize(
    ("tokens", "flags", "samples"),
    [
        (_TOKENS - 8, ["--max-size", 390_000], _FREQUENT),
        (_TOKENS, ["--max-size", 390_000], []),
        (_TOKENS, ["--int4"], []),
        (_TOKENS, ["--int4", "--rounding", "nearest"], _FREQUENT),
        (_TOKENS, ["--weight-bits", 8], _FREQUENT),
        (_TOKENS, ["--max-size", 2_140_000, "--exclude", "table"], _FREQUENT),
        (_TOKENS, ["--max-size", 390_000, "--min-elements", 70_000], _FREQUENT),
        (_TOKENS, ["--max-size", "3MiB"], _FREQUENT),
    ],
)
def test_a_table_stays_whole_where_nothing_would_be_gained(tokens, flags, samples, tmp_path):
    result = quantize(tmp_path, _decoder(tokens), *flags, samples=samples)
    assert not result.operators.keys() & {"Concat", "Where"}
