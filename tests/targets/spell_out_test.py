"""Whatever onnxmill makes for ONNX Runtime can be turned back into standard operators."""

import numpy as np
import onnx
import pytest

from tests.passes.generation import support as generation
from tests.support import cases, command, exports, judge

SPELL = ["--passes", "spell-out-operators,optimize"]


def assert_standard(path):
    model = onnx.load(path)
    assert [it.domain for it in model.opset_import] == [""]
    onnx.checker.check_model(model, full_check=True)


@pytest.mark.parametrize("case", cases.load("spell_out"), ids=str)
def test_case(case, tmp_path):
    cases.check(case, tmp_path)


@pytest.mark.parametrize(
    ("flags", "tolerance"),
    [
        ("--target ort-cuda", 1e-4),
        ("--target ort-cuda --fp16", 0.01),
        ("--target ort-cpu", 1e-4),
        ("--target ort-cpu --int8", 0.04),
        # The CPU's kernel takes its input to 8 bits, and the standard operators do not.
        ("--target ort-cpu --int4", 0.03),
        ("--target ort-cuda --int4 --block-size 16", 1e-4),
        ("--target ort-cuda --int4 --block-size 128 --asymmetric", 1e-4),
        ("--target ort-cuda --weight-bits 8 --fp16", 0.01),
    ],
)
@pytest.mark.parametrize("name", exports.TRANSFORMERS)
def test_an_export_comes_back(name, flags, tolerance, tmp_path):
    fused, plain = tmp_path / "fused.onnx", tmp_path / "plain.onnx"
    command.run("optimize", exports.path(name), "-o", fused, *flags.split(), "--min-elements", 256)
    command.run("optimize", fused, "-o", plain, *SPELL)
    assert_standard(plain)
    before, after = judge.session(fused), judge.session(plain)
    for shape in [(2, 6, "right", 0), (2, 3, "right", 4)]:
        feeds = exports.feeds(before, *shape)
        judge.assert_close(after.run(None, feeds), before.run(None, feeds), tolerance)


@pytest.mark.parametrize("source", generation.EXPORTS, ids=lambda it: it.stem)
def test_a_model_for_generation_keeps_its_contract(source, tmp_path):
    built, plain = tmp_path / "built.onnx", tmp_path / "plain.onnx"
    command.run("optimize", source, "-o", built, "--for-generation", "--context-length", 64)
    command.run("convert", built, "-o", plain, "--target", "openvino")
    assert_standard(plain)
    generation.assert_same_logits(source, plain)


def test_the_default_target_leaves_them(tmp_path):
    fused, again = tmp_path / "fused.onnx", tmp_path / "again.onnx"
    command.run("optimize", exports.path("bert"), "-o", fused, "--target", "ort-cpu")
    assert command.report("optimize", fused, "-o", again)["warnings"] == []
    assert judge.operators(onnx.load(again)) == judge.operators(onnx.load(fused))
    warnings = command.report("optimize", fused, "-o", again, "--target", "onnx")["warnings"]
    assert any("2 com.microsoft.Attention nodes" in it and SPELL[1] in it for it in warnings)


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_packed_weights_keep_their_values(bits, has_zero_points, tmp_path):
    """Three blocks, the last of them short, so that rows of zero points end within a byte."""
    rng = np.random.default_rng(0)
    rows, width, blocks = 5, 70, 3
    codes, zeros = (rng.integers(0, 2**bits, (rows, it)) for it in (32 * blocks, 4))
    scales = rng.random((rows, blocks), np.float32)

    def packed(array):
        grouped = array.reshape(rows, -1, 8 // bits)
        return (grouped << bits * np.arange(8 // bits)).sum(-1).astype(np.uint8)

    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>
        g (float[N,{width}] x) => (float[N,{rows}] y) {{
          y = com.microsoft.MatMulNBits<K = {width}, N = {rows}, bits = {bits}, block_size = 32>
              (x, w, s{", z" * has_zero_points})
        }}"""
    )
    stored = {"w": packed(codes).reshape(rows, blocks, -1), "s": scales}
    stored["z"] = packed(zeros)[:, : -(-blocks * bits // 8)]
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in stored.items())
    onnx.save(model, tmp_path / "in.onnx")
    command.run("convert", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", *SPELL)
    centres = zeros[:, :blocks].repeat(32, 1) if has_zero_points else 2 ** (bits - 1)
    expected = ((codes - centres) * scales.repeat(32, 1))[:, :width].T.astype(np.float32)
    actual = judge.session(tmp_path / "out.onnx").run(None, {"x": np.eye(width, dtype="f")})
    judge.assert_close(actual, [expected], 1e-6)


def test_a_quantized_lstm_comes_back(tmp_path):
    text = """g (float[T,2,64] x) => (float[T,2,2,64] y)
        <float[2,256,64] w = random, float[2,256,64] r = random, float small = {0.05}> {
      a = Mul (w, small)  b = Mul (r, small)
      y = LSTM<hidden_size = 64, direction = "bidirectional"> (x, a, b)
    }"""
    source, fused, plain = (tmp_path / f"{it}.onnx" for it in ("in", "fused", "plain"))
    onnx.save(cases.Case("", text, []).model(), source)
    command.run("optimize", source, "-o", fused, "--target", "ort-cpu", "--int8")
    assert judge.operators(onnx.load(fused))["DynamicQuantizeLSTM"] == 1
    command.run("optimize", fused, "-o", plain, *SPELL)
    assert_standard(plain)
    assert plain.stat().st_size < 1.1 * fused.stat().st_size
    feeds = {"x": np.random.default_rng(0).normal(size=(4, 2, 64)).astype("f")}
    judge.assert_close(
        judge.session(plain).run(None, feeds), judge.session(source).run(None, feeds), 0.03
    )
