import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.check.texts import NEGATE, RANDOM, write
from tests.support.command import BINARY, TESTDATA, report, run

EXPORTS = sorted((TESTDATA / "exports").glob("*.onnx"))
BERT = TESTDATA / "exports/tiny_bert.onnx"
STATUS = {"match": 0, "mismatch": 1, "inconclusive": 3}


@pytest.fixture
def verify(tmp_path):
    def compare(a, b, verdict, *options, **header):
        paths = [write(tmp_path / f"{n}.onnxtxt", g, **header) for n, g in (("a", a), ("b", b))]
        result = json.loads(
            run("verify", *paths, "--json", *options, status=STATUS[verdict]).stdout
        )
        assert result["verdict"] == verdict
        return result

    return compare


def scaled(factor, body="y = Mul(x, f)"):
    return f"g (float[N, 4] x) => (float[N, 4] y) <float f = {{{factor}}}> {{ {body} }}"


@pytest.mark.parametrize("model", EXPORTS, ids=lambda path: path.stem)
def test_exports_need_no_help(model, tmp_path):
    result = report("optimize", model, "-o", tmp_path / "out.onnx", "--verify")["verification"]
    assert (result["verdict"], result["loads"], result["notes"]) == ("match", True, [])
    assert result["interface_changes"] == []
    assert len(set(result["samples"])) >= 3
    assert all(output["compared"] > 0 for output in result["outputs"])


def test_decoder_runs_with_and_without_a_past_and_padded_on_both_sides():
    model = TESTDATA / "exports/tiny_llama.onnx"
    samples = report("verify", model, model)["samples"]
    assert "batch=2, sequence=11, past=0, total=11, padded" in samples
    assert "batch=3, sequence=5, past=4, total=9, left-padded" in samples
    assert "batch=2, sequence=1, past=6, total=7" in samples


def test_errors_are_those_of_numpy(verify, tmp_path):
    x = np.array([[1, -2, 3, 4]], np.float32)
    np.savez(tmp_path / "x.npz", x=x)
    a, b = scaled(1), scaled(0.5, "y = Add(x, f)")
    (output,) = verify(a, b, "mismatch", "--data", tmp_path / "x.npz")["outputs"]
    norm = np.linalg.norm
    assert output["absolute_error"] == 0.5
    assert output["relative_error"] == pytest.approx(1 / norm(x))
    assert output["cosine"] == pytest.approx((x * (x + 0.5)).sum() / norm(x) / norm(x + 0.5))


def test_tolerances(verify):
    verify(scaled(1), scaled(1.00005), "match")
    verify(scaled(1), scaled(1.001), "mismatch")
    verify(scaled(1), scaled(1.001), "match", "--tolerance", 0.002)
    verify(scaled(1), scaled(1.001), "match", "--abs-tolerance", 0.01)
    half = scaled(1.001, "h = Cast<to = 10>(x)  w = Cast<to = 1>(h)  y = Mul(w, f)")
    assert verify(scaled(1), half, "match")["precision"] == "fp16"


def test_faint_inputs_show_a_slightly_wrong_epsilon(verify):
    graph = """g (float[N, 64] x, float[64] s) => (float[N, 64] y) {
        y = LayerNormalization<epsilon = %s>(x, s) }"""
    assert "N=3" in verify(graph % "1e-12", graph % "1e-6", "mismatch")["reason"]


def test_a_large_count_that_is_off_by_one_differs(verify):
    graph = "g (int64[3] x) => (int64[3] y) <int64 n = {%d}> { y = Add(x, n) }"
    verify(graph % 10**9, graph % (10**9 + 1), "mismatch")


def test_no_tolerance_excuses_nan_or_another_shape(verify):
    result = verify(scaled(1), scaled(1, "y = Sqrt(x)"), "mismatch", "--tolerance", 1e9)
    assert result["outputs"][0]["nans"] > 0
    flat = "g (float[N, 4] x) => (float[A, B] y) { y = Transpose(x) }"
    assert "float[1,4] became float[4,1]" in verify(scaled(1), flat, "mismatch")["reason"]


def test_a_mask_of_the_lowest_float_hides_no_error(verify):
    graph = (
        """g (float[4] x) => (float[4] y) <float[4] m = {%s, -3.4e38, 0, 0}> { y = Add(x, m) }"""
    )
    verify(graph % 0, graph % 1, "mismatch")


def test_what_a_mask_hides_is_compared_too(verify):
    graph = """g (float[B, S] x, int64[B, S] mask) => (float[B, S] y) <float p = {%s}> {
        keep = Cast<to = 9>(mask)  y = Where(keep, x, p) }"""
    assert "padded" in verify(graph % 1, graph % 100, "mismatch")["reason"]


def masked_attention(hidden, pairs="Identity(keys)", ending="Identity(attended)"):
    """`pairs` says which queries see which keys, from `keys`, `queries` and `earlier`."""
    return f"""g (float[B,S,4] x, int64[B,S] attention_mask) => (float[B,S,4] y)
        <int64[1] one = {{1}}, int64[1] two = {{2}}, float low = {{-1e9}}, float zero = {{0}}> {{
        tokens = Cast<to = 9>(attention_mask)
        keys = Unsqueeze(tokens, one)  queries = Unsqueeze(tokens, two)
        t = Transpose<perm = [0, 2, 1]>(x)  scores = MatMul(x, t)
        shape = Shape(scores)  all = ConstantOfShape<value = bool[1] {{1}}>(shape)
        earlier = Trilu<upper = 0>(all)  seen = {pairs}
        masked = Where(seen, scores, low)  even = Softmax(masked)  weights = {hidden}
        attended = MatMul(weights, x)  y = {ending} }}"""


@pytest.mark.parametrize(
    ("pairs", "mask"), [("And(keys, earlier)", [0, 0, 1, 1]), ("And(keys, queries)", [1, 1, 0, 0])]
)
def test_a_query_that_sees_no_key_has_no_defined_result(verify, tmp_path, pairs, mask):
    x = np.random.default_rng(0).standard_normal((1, 4, 4))
    np.savez(tmp_path / "x.npz", x=x, attention_mask=[mask])
    data = ["--data", tmp_path / "x.npz"]
    even = masked_attention("Identity(even)", pairs)
    verify(even, masked_attention("Where(seen, even, zero)", pairs), "match", *data)
    verify(even, masked_attention("Mul(even, even)", pairs), "mismatch", *data)


def test_a_padded_query_that_sees_keys_is_compared(verify):
    zeroed = masked_attention("Identity(even)", ending="Where(queries, attended, zero)")
    assert "padded" in verify(masked_attention("Identity(even)"), zeroed, "mismatch")["reason"]


def test_an_additive_mask_hides_scores(verify):
    def attention(use):
        return f"""g (float[B,2,S,S] x, float[B,1,S,S] mask) => (float[B,2,S,S] y) {{
            m = {use}(mask)  s = Add(x, m)  y = Softmax(s) }}"""

    verify(attention("Identity"), attention("Floor"), "match")
    assert "padded" in verify(attention("Identity"), attention("Relu"), "mismatch")["reason"]


def test_a_causal_model_that_drops_its_mask_is_caught(verify):
    def running_sum(masked):
        return f"""g (float[B,S] x, int64[B,S] mask) => (float[B,S] y) <int64 axis = {{1}}> {{
            m = Cast<to=1>(mask)  kept = {masked}  y = CumSum(kept, axis) }}"""

    result = verify(running_sum("Mul(x, m)"), running_sum("Identity(x)"), "mismatch")
    assert "padded" in result["reason"]


@pytest.mark.parametrize(("flags", "opset"), [([], 16), (["--opset", 14], 14)])
def test_a_bf16_clip_loads(flags, opset, tmp_path):
    text = """g (float[N,2] x) => (float[N,2] y) <float[2,2] w = {1,2,3,4}, float top = {5}> {
        a = MatMul(x, w)  b = Clip(a, , top)  y = MatMul(b, w) }"""
    source = write(tmp_path / "in.onnxtxt", text, opset=14)
    result = report("optimize", source, "-o", tmp_path / "out.onnx", "--bf16", "--verify", *flags)
    assert (result["verification"]["verdict"], result["after"]["opset"]) == ("match", opset)


def test_an_axis_of_features_is_not_taken_for_positions(verify, tmp_path):
    graph = """g (float[B, 2] x, int64[B, S] mask) => (float[B, 2] y) <float[2] p = {0, %d}> {
        y = Add(x, p) }"""
    np.savez(tmp_path / "x.npz", x=np.ones((1, 2)), mask=[[1, 0]])
    verify(graph % 0, graph % 1, "mismatch", "--data", tmp_path / "x.npz")


def test_ids_cover_their_table_and_stay_inside(verify):
    graph = """g (int64[B, S] ids) => (float[N] y)
        <float[3] table = {1, 2, %d}, int64[1] all = {-1}> {
        flat = Reshape(ids, all)  y = Gather(table, flat) }"""
    assert verify(graph % 3, graph % 3, "match")["notes"] == []
    verify(graph % 3, graph % 4, "mismatch")


def test_ids_are_traced_into_functions(verify):
    graph = """g (int64[B, S] ids) => (float[B, S] y) <float[2] table = {1, %d}> {
        y = local.Embed(table, ids) }
        <domain: "local", opset_import: ["": 18]> Embed (t, i) => (o) { o = Gather(t, i) }"""
    verify(graph % 2, graph % 2, "match", domains=', "local": 1')


@pytest.mark.parametrize(
    "graph",
    [
        "g (float[?, ?] a, float[?, ?] b) => (float[?, ?] y) { y = MatMul(a, b) }",
        "g (float[M] a, float[N] b) => (float[M] y) { y = Add(a, b) }",
        "g (float[] x) => (float[] y) { y = Transpose<perm = [2, 1, 0]>(x) }",
        "g (float[N] x) => (float[N] y) { y = Log(x) }",
        "g (int32[N] a, int32[N] b) => (int32[N] y) { y = Div(a, b) }",
        "g (string[N] x) => (string[N] y) { y = Identity(x) }",
        "g (seq(float[N]) x) => (seq(float[N]) y) { y = SequenceErase(x) }",
        """g (float[N, C, H, W] x) => (float[N, 49] y)
           <float[1, 5, 1, 1] w = {1, 2, 3, 4, 5}, int64[2] shape = {0, 49}> {
           c = Conv<strides = [32, 32]>(x, w)  y = Reshape(c, shape) }""",
        """g (float[a] x, float[b] w, float["a + 2*b"] z) => (float[?] y) {
           c = Concat<axis = 0>(x, w, w)  y = Add(c, z) }""",
    ],
)
def test_valid_inputs_are_found(verify, graph):
    (output,) = verify(graph, graph, "match")["outputs"]
    assert output["nans"] == 0


def test_both_branches_are_run(verify):
    graph = """g (bool c, float[2] x) => (float[2] y) { y = If(c) <
        then_branch = t () => (float[2] p) { p = %s(x) },
        else_branch = e () => (float[2] q) { q = %s(x) }> }"""
    verify(graph % ("Neg", "Neg"), graph % ("Neg", "Tanh"), "mismatch")
    verify(graph % ("Neg", "Neg"), graph % ("Tanh", "Neg"), "mismatch")


def test_a_default_that_was_baked_in_is_caught(verify):
    graph = """g (float[2] x, float[1] s) => (float[2] y) <float[1] s = {2}, float[1] two = {2}> {
        y = Mul(x, %s) }"""
    assert "defaults overridden" in verify(graph % "s", graph % "two", "mismatch")["reason"]


def test_interface_changes(verify):
    pinned = "g (float[2, 4] x) => (float[2, 4] y, float[2, 4] z) { y = Neg(x)  z = Abs(x) }"
    changes = verify(NEGATE, pinned, "match")["interface_changes"]
    assert changes == ["input 'x' was float[N,4], is float[2,4]", "output 'z' is new"]
    assert verify(pinned, NEGATE, "mismatch")["reason"] == "output 'z' is gone"


def test_what_cannot_be_compared_is_never_a_pass(verify):
    assert "RandomNormalLike" in verify(RANDOM, RANDOM, "inconclusive")["reason"]
    unknown = "g (float[N, 4] x) => (float[N, 4] y) { y = test.Twice(x) }"
    assert "Twice" in verify(NEGATE, unknown, "inconclusive", domains=', "test": 1')["reason"]
    picky = "g (float[N] x) => (float[?] y) <int64[1] s = {12347}> { y = Reshape(x, s) }"
    assert "--dim" in verify(picky, picky, "inconclusive")["reason"]
    assert verify(picky, picky, "match", "--dim", "N=12347")["samples"][0] == "N=12347"
    nan = "g (float[2] x) => (float[2] y) { z = Sub(x, x)  y = Div(z, z) }"
    assert "all NaN" in verify(nan, nan, "inconclusive")["reason"]


@pytest.mark.parametrize("sizes", ["N=3,M=2", ",N=3,,M=2", " N=3 , M=2,, "])
def test_a_list_of_sizes_may_have_empty_items(verify, sizes):
    graph = "g (float[N, M] x) => (float[N, M] y) { y = Neg(x) }"
    assert verify(graph, graph, "match", "--dim", sizes)["samples"][0] == "N=3, M=2"


def test_a_mismatch_shows_beside_a_random_output(verify):
    graph = "g (float[4] x) => (float[4] r, float[4] y) { r = RandomNormalLike(x)  y = %s(x) }"
    result = verify(graph % "Neg", graph % "Abs", "mismatch")
    assert [output["verdict"] for output in result["outputs"]] == ["inconclusive", "mismatch"]


def test_a_large_steady_output_is_compared_beside_a_random_one(verify):
    graph = """g (float[64, 1024] x) => (float[4] r, float[64, 1024] y) {
        r = RandomNormal<shape = [4]>()  y = %s(x) }"""
    result = verify(graph % "Neg", graph % "Abs", "mismatch", "--run-memory", "4MiB")
    assert [output["verdict"] for output in result["outputs"]] == ["inconclusive", "mismatch"]


def test_an_unverifiable_result_is_not_published(tmp_path):
    model = write(tmp_path / "in.onnxtxt", RANDOM)
    error = run("optimize", model, "-o", tmp_path / "out/m.onnx", "--verify=rollback", status=3)
    assert "could not be compared" in error.stderr
    assert list(tmp_path.iterdir()) == [model]


def test_a_failed_verification_leaves_its_reports(tmp_path):
    options = ["--fp16", "--verify", "--tolerance", 1e-7, "--report", tmp_path / "r.json"]
    run("optimize", BERT, "-o", tmp_path / "out.onnx", *options, status=1)
    result = json.loads((tmp_path / "r.json").read_text())
    assert result["verification"]["verdict"] == "mismatch"
    assert not (tmp_path / "out.onnx").exists()


def test_a_quantized_result_that_fails_on_made_up_inputs_says_so(tmp_path):
    options = ["--int8", "--min-elements", 0, "--verify", "--tolerance", 1e-3]
    assert (
        "try --data" in run("optimize", BERT, "-o", tmp_path / "m.onnx", *options, status=1).stderr
    )


def test_edits_are_part_of_the_reference(tmp_path):
    options = ["--verify", "--dim", "batch=2", "--outputs", "pooler_output"]
    result = report("optimize", BERT, "-o", tmp_path / "out.onnx", *options)["verification"]
    assert result["notes"] == ["the reference is the input with the edits applied"]


def test_bf16_is_judged_widened(tmp_path):
    run("optimize", BERT, "-o", tmp_path / "out.onnx", "--bf16")
    result = report("verify", BERT, tmp_path / "out.onnx")
    assert result["precision"] == "bf16"
    assert "widened to fp32" in result["notes"][0]
    assert 1e-4 < result["outputs"][0]["relative_error"] < 2e-2


def test_seed_decides_the_inputs(verify):
    def error(seed):
        result = verify(scaled(1), scaled(2), "mismatch", "--seed", seed)
        return result["outputs"][0]["absolute_error"]

    assert error(1) == error(1) != error(2)


def test_the_users_runtime(verify, tmp_path):
    (library,) = (Path(onnxruntime.__file__).parent / "capi").glob("libonnxruntime.so.*")
    result = verify(NEGATE, NEGATE, "match", "--runtime-lib", library)
    assert result["runtime_version"] == onnxruntime.__version__
    assert "absent.so" in run("verify", BERT, BERT, "--runtime-lib", "absent.so", status=4).stderr


def test_the_load_check_sees_the_file_itself(tmp_path):
    model = onnx.load(BERT)
    model.ir_version = 99
    onnx.save(model, tmp_path / "new.onnx")
    result = json.loads(run("verify", BERT, tmp_path / "new.onnx", "--json", status=1).stdout)
    assert result["loads"] is False
    assert {output["verdict"] for output in result["outputs"]} == {"match"}
    assert "neither does" in report("verify", *[tmp_path / "new.onnx"] * 2)["notes"][0]


def test_custom_operators(verify, tmp_path):
    library = BINARY.parents[1] / "tests/check/libcustom_op.so"
    custom = "g (float[2] x) => (float[2] y) { y = test.Twice(x) }"
    plain = "g (float[2] x) => (float[2] y) { y = Add(x, x) }"
    verify(plain, custom, "match", "--custom-ops", library, domains=', "test": 1')
    shutil.copy(BERT, tmp_path / "not.so")
    assert (
        "not.so" in run("verify", BERT, BERT, "--custom-ops", tmp_path / "not.so", status=4).stderr
    )


@pytest.mark.parametrize(
    "options", [["--dim", "nothing=1"], ["--dim", "batch"], ["--report", "x.txt"], ["--seed", "x"]]
)
def test_wrong_usage(options):
    assert options[0] in run("verify", BERT, BERT, *options, status=2).stderr


def test_a_tolerance_alone_does_not_pass_for_verification(tmp_path):
    result = run("optimize", BERT, "-o", tmp_path / "out.onnx", "--tolerance", 0.1, status=2)
    assert "without --verify" in result.stderr


def test_reports(tmp_path):
    paths = [tmp_path / "r.json", tmp_path / "r.md"]
    printed = report("verify", BERT, BERT, "--report", paths[0], "--report", paths[1])
    assert json.loads(paths[0].read_text()) == printed
    assert "| pooler\\_output | 0.00e+00 |" in paths[1].read_text()


def test_a_suppressed_logit_does_not_drown_other_errors(verify):
    text = """g (float[N, 2] x) => (float[N, 2] y) <float[2] f = {0, SIGN}, float[2] b = {-1e9, 0}>
    { p = Mul(x, f) y = Add(p, b) }"""
    verify(text.replace("SIGN", "1"), text.replace("SIGN", "-1"), "mismatch")


def test_a_mask_of_bytes_does_not_loosen_the_tolerance(verify):
    masked = """g (float[2, 2] x) => (float[2, 2] y) <uint8[2, 2] m = {1, 0, 1, 1}>
    { f = Cast<to = 1>(m) y = Mul(x, f) }"""
    folded = """g (float[2, 2] x) => (float[2, 2] y) <float[2, 2] f = {1.1, 0, 1.1, 1.1}>
    { y = Mul(x, f) }"""
    verify(masked, folded, "mismatch")
