"""LSTMs under --int8."""

import numpy as np
import pytest

from tests.passes.quantize.support import build, normal, quantize

_CPU = ("--int8", "--target", "ort-cpu")


def _weights(hidden=64, directions=1, gates=4):
    """The rows differ in size, so that a scale which went to the wrong one shows."""
    sizes = np.exp(normal(directions, gates * hidden, 1) / 2) / 16
    return {
        "w": normal(directions, gates * hidden, 48) * sizes,
        "r": normal(directions, gates * hidden, hidden) * sizes[::-1, ::-1],
    }


def _model(body, weights):
    return build(f"g (float[6,2,48] x) => (float[?,?,?] y) {{ {body} }}", weights)


_FEEDS = {"x": normal(6, 2, 48)}


@pytest.mark.parametrize("flags", [(), ("--fp16",), ("--int8-range", "portable"), ("--verify",)])
def test_an_lstm_runs_in_integers(tmp_path, flags):
    model = _model('"", y = LSTM<hidden_size = 64>(x, w, r)', _weights())
    result = quantize(tmp_path, model, *_CPU, *flags)
    assert result.operators["DynamicQuantizeLSTM"] == 1 and "LSTM" not in result.operators
    assert 1e-4 < result.error(_FEEDS) < 0.04
    assert result.path.stat().st_size < 0.3 * model.ByteSize()


def test_directions_biases_lengths_states_and_peepholes_carry_over(tmp_path):
    body = """all, h, c = LSTM<hidden_size = 64, direction = "bidirectional", clip = 1.5>(
            x, w, r, b, lengths, h0, c0, p)
        first = Constant<value = int64 {0}>() start = Gather(all, first)
        y = Concat<axis = 0>(start, h, c)"""
    others = {
        "b": normal(2, 512) / 4,
        "lengths": np.array([6, 3], np.int32),
        "h0": normal(2, 2, 64, seed=1) / 2,
        "c0": normal(2, 2, 64, seed=2) / 2,
        "p": normal(2, 192) / 4,
    }
    result = quantize(tmp_path, _model(body, _weights(directions=2) | others), *_CPU)
    assert result.operators["DynamicQuantizeLSTM"] == 1
    assert result.error(_FEEDS) < 0.04


def test_layers_share_their_weights(tmp_path):
    body = """a, h = LSTM<hidden_size = 64>(x, w, r)
        b, y = LSTM<hidden_size = 64>(x, w, r, "", "", h)"""
    model = _model(body, _weights())
    result = quantize(tmp_path, model, *_CPU)
    assert result.operators["DynamicQuantizeLSTM"] == 2
    assert result.path.stat().st_size < 0.3 * model.ByteSize() and result.error(_FEEDS) < 0.04


def test_one_weight_alone_is_only_stored_in_int8(tmp_path):
    model = _model("a, y = LSTM<hidden_size = 64>(x, w, r)", _weights())
    result = quantize(tmp_path, model, *_CPU, "--min-elements", 14000)
    assert result.operators["LSTM"] == 1 and result.array("r_quantized").dtype == np.int8
    assert 1e-4 < result.error(_FEEDS) < 0.02


@pytest.mark.parametrize(
    ("operator", "weights", "target"),
    [
        ("LSTM<hidden_size = 32>", _weights(hidden=32), "ort-cpu"),
        ("GRU<hidden_size = 64>", _weights(gates=3), "ort-cpu"),
        ("LSTM<hidden_size = 64>", _weights(), "onnx"),
        ("LSTM<hidden_size = 64>", _weights(), "ort-cuda"),
    ],
)
def test_a_layer_without_a_faster_form_stays(tmp_path, operator, weights, target):
    model = _model(f"a, y = {operator}(x, w, r)", weights)
    result = quantize(tmp_path, model, "--int8", "--target", target)
    assert result.notes("weights kept in float").keys() == {"w", "r"}
    assert result.error(_FEEDS) < 1e-6
