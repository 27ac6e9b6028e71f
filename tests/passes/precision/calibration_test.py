"""Range-aware conversion, judged in true float16 arithmetic."""

import numpy as np
import onnx
import pytest

from tests.passes.precision import support
from tests.support import command, judge

_HEADER = '<ir_version: 8, opset_import: ["" : 17]>\n'
_FEED_FORWARD = """
  hidden = MatMul (x, up)
  large = MatMul (hidden, down)
  residual = Add (large, x)
  length = ReduceL2 <axes = [1]> (residual)
  normed = Div (residual, length)
  OUT = MatMul (normed, head)"""
_BODIES = {
    "main graph": _FEED_FORWARD.replace("OUT", "y"),
    "branch": f"""y = If (flag) <
      then_branch = a () => (float[N,32] p) {{ {_FEED_FORWARD.replace("OUT", "p")} }},
      else_branch = b () => (float[N,32] q) {{ q = MatMul (x, head) }}>""",
}


def _model(body, gain):
    """Like T5's feed-forward block: every weight fits float16, and their product need not."""
    model = onnx.parser.parse_model(
        f"{_HEADER} g (float[N,32] x, bool flag) => (float[N,32] y) {{ {body} }}"
    )
    rng = np.random.default_rng(0)
    for name, scale in (("up", gain), ("down", gain), ("head", 1)):
        weight = (rng.normal(size=(32, 32)) * scale).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    return model


def _feeds(seed, scale=1):
    x = np.random.default_rng(seed).normal(size=(3, 32)) * scale
    return {"x": x.astype(np.float32), "flag": np.array(True)}


def _samples(folder):
    """Only the one in the middle is at full scale."""
    (folder / "samples").mkdir()
    for seed, scale in enumerate((1e-2, 1, 1e-2)):
        np.savez(folder / "samples" / f"{seed}.npz", **_feeds(seed, scale))
    return folder / "samples"


def _error(result, original):
    expected = judge.session(original.SerializeToString()).run(None, _feeds(9))
    return judge.relative_error(support.run_in_true_half(result, _feeds(9)), expected)


@pytest.mark.parametrize("place", _BODIES)
def test_what_overflows_stays_in_float32(place, tmp_path):
    model = _model(_BODIES[place], gain=100)
    assert _error(support.convert(model, tmp_path, "--fp16"), model) == np.inf

    result = support.convert(model, tmp_path, "--fp16", "--calibration", _samples(tmp_path))
    assert _error(result, model) < 2e-3
    kept = support.operators_in(result, support.FLOAT)
    assert kept == {"MatMul": 1, "Add": 1, "ReduceL2": 1, "Div": 1}
    assert set(support.weights(result).values()) == {support.FLOAT16}


def test_what_is_in_range_is_converted(tmp_path):
    model = _model(_BODIES["main graph"], gain=1)
    plain = support.convert(model, tmp_path, "--fp16")
    assert support.convert(model, tmp_path, "--fp16", "--calibration", _samples(tmp_path)) == plain


def test_a_second_conversion_keeps_what_calibration_found(tmp_path):
    model = _model(_BODIES["main graph"], gain=100)
    once = support.convert(model, tmp_path, "--fp16", "--calibration", _samples(tmp_path))
    twice = support.convert(once, tmp_path, "--fp16")
    assert judge.operators(twice) == judge.operators(once)
    assert _error(twice, model) < 2e-3


def test_the_report_says_what_stayed_and_why(tmp_path):
    onnx.save(_model(_BODIES["main graph"], gain=100), tmp_path / "in.onnx")
    report = command.report(
        *("convert", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--fp16"),
        *("--calibration", _samples(tmp_path), "--exclude", "^head$"),
    )
    notes = {(it["topic"], it["subject"]): it["text"] for it in report["notes"]}
    assert "calibration" in notes["kept in fp32", "MatMul node with output 'large'"]
    assert notes["kept in fp32", "MatMul node with output 'y'"] == "excluded"
    assert "excluded" in notes["weights kept in fp32", "head"]
    assert not any("'hidden'" in subject for _, subject in notes)


def test_loops_are_reported_as_unmeasured(tmp_path):
    body = """trips = Constant <value_int = 2> ()
      y = Loop (trips, flag, x) <body = b (int64 i, bool on, float[N,32] h)
        => (bool still, float[N,32] next) { still = Identity (on)  next = MatMul (h, head) }>"""
    onnx.save(_model(body, gain=1), tmp_path / "in.onnx")
    done = command.run(
        *("convert", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--fp16"),
        *("--calibration", _samples(tmp_path)),
    )
    assert "can't see into loops" in done.stdout
