"""Under --run-memory a model runs in pieces, and gives what it gives as a whole."""

import json
import re

import numpy as np
import onnx
import pytest

from tests.check.texts import write
from tests.support.command import IS_SANITIZED, TESTDATA, report, run

# tiny_vit fits the least limit as a whole.
EXPORTS = sorted(it for it in (TESTDATA / "exports").glob("*.onnx") if it.stem != "tiny_vit")
MIB = 1 << 20
LEAST = ["--run-memory", "1MiB"]
measures_memory = pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer takes memory of its own")


def pieces(result):
    """The counts in the notes: for A, for B, and for the load check."""
    return [int(it) for it in re.findall(r"(\d+) pieces", "\n".join(result["notes"]))]


def chain(path, layers, width):
    """Products with distinct matrices, in a data file."""
    body = " ".join(f"p{i} = MatMul(x{i}, w{i})  x{i + 1} = Tanh(p{i})" for i in range(layers))
    graph = f"g (float[N, {width}] x0) => (float[N, {width}] x{layers}) {{ {body} }}"
    model = onnx.parser.parse_model(write(path.with_suffix(".onnxtxt"), graph).read_text())
    random = np.random.default_rng(0)
    for i in range(layers):
        weight = random.standard_normal((width, width), np.float32) / np.float32(width**0.5)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, f"w{i}"))
    onnx.save(model, path, save_as_external_data=True, location=path.stem + ".data")
    return path


@pytest.mark.parametrize("model", EXPORTS, ids=lambda path: path.stem)
def test_exports_give_the_same_errors_in_pieces(model, tmp_path):
    run("optimize", model, "-o", tmp_path / "out.onnx", "--target", "ort-cpu")
    whole = report("verify", model, tmp_path / "out.onnx")
    cut = report("verify", model, tmp_path / "out.onnx", *LEAST)
    assert (cut["outputs"], cut["samples"]) == (whole["outputs"], whole["samples"])
    assert cut["loads"] and not pieces(whole)
    assert pieces(cut)


def test_everything_that_can_cross_a_cut(tmp_path):
    """Inputs, defaults, constants, captures and outputs reach the last piece; a sequence joins
    the steps that it spans."""

    def filler(name, source):
        steps = [f"{name}{i + 1} = Sin({name}{i})" for i in range(200)]
        return f"{name}0 = Identity({source}) " + " ".join(steps)

    graph = f"""g (float[N] x, float[1] scale, bool flag, string[1] word, seq(float[N]) given)
        => (float[N] early, float[N] y, float[N] x, float[1] c, string[1] echo, seq(float[N]) z)
        <float[1] scale = {{2}}, float[1] w = {{%s}}, int64 first = {{0}}> {{
        c = Constant<value = float[1] {{3}}>()
        early = Mul(x, c)  said = Identity(word)  unused = Neg(x)
        {filler("a", "early")}
        list = SequenceConstruct(a200, x)  {filler("b", "a200")}  item = SequenceAt(list, first)
        {filler("d", "b200")}
        picked = If(flag) <then_branch = t () => (float[N] p) {{ p = Add(early, w) }},
                           else_branch = e () => (float[N] q) {{ q = local.Triple(a7) }}>
        scaled = Mul(picked, scale)  y = Sum(scaled, d200, item, c, x)
        echo = Identity(said)  z = SequenceInsert(given, y) }}
        <domain: "local", opset_import: ["": 18]> Triple (v) => (o) {{ o = Sum(v, v, v) }}"""
    a, b = (write(tmp_path / f"{it}.onnxtxt", graph % it, 18, ', "local": 1') for it in (1, 2))
    whole, cut = (
        json.loads(run("verify", a, b, "--json", *it, status=1).stdout) for it in ([], LEAST)
    )
    assert cut["outputs"] == whole["outputs"]
    assert [it["verdict"] for it in cut["outputs"]].count("mismatch") == 2
    assert min(pieces(cut)) >= 4
    assert re.search(r"SequenceConstruct .* with the next 202 nodes can't", "".join(cut["notes"]))


def test_a_loop_that_does_not_fit_is_named(tmp_path):
    steps = " ".join(f"v{i + 1} = Sin(v{i})" for i in range(200))
    graph = f"""g (float[1] x) => (float[1] y) <int64 n = {{2}}> {{
        y = Loop(n, "", x) <body = b (int64 i, bool c, float[1] v0) => (bool d, float[1] v200) {{
            d = Identity(c) {steps} }}> }}"""
    model = write(tmp_path / "m.onnxtxt", graph)
    note = report("verify", model, model, *LEAST)["notes"][0]
    assert re.search("Loop .* can't be cut, and takes about 1.6 MiB", note)


def test_a_late_piece_that_does_not_load_or_run_is_a_mismatch(tmp_path):
    steps = " ".join(f"v{i + 1} = Sin(v{i})" for i in range(300))
    graph = "g (float[N] v0) => (float[N] y) <int64[1] s = {7}> { " + steps + " y = %s }"
    right = write(tmp_path / "a.onnxtxt", graph % "Identity(v300)")
    for ending, sign in ("Add(v300, s)", "can't be run"), ("Reshape(v300, s)", "fails at N=11"):
        wrong = write(tmp_path / "b.onnxtxt", graph % ending)
        assert sign in run("verify", right, wrong, *LEAST, status=1).stderr


def test_the_load_check_in_pieces_still_sees_the_file(tmp_path):
    path = chain(tmp_path / "m.onnx", 8, 256)
    model = onnx.load(path, load_external_data=False)
    model.ir_version = 99
    onnx.save(model, tmp_path / "new.onnx")
    result = json.loads(
        run("verify", path, tmp_path / "new.onnx", "--json", *LEAST, status=1).stdout
    )
    assert result["loads"] is False and len(pieces(result)) == 3


def test_a_pass_is_blamed_in_pieces(tmp_path):
    options = ["--fp16", "--verify", "--tolerance", 1e-5, "--temp-dir", tmp_path / "temp", *LEAST]
    (tmp_path / "temp").mkdir()
    model = chain(tmp_path / "m.onnx", 8, 256)
    error = run("optimize", model, "-o", tmp_path / "out.onnx", *options, status=1).stderr
    assert "pass 'fp16' is the first to go wrong" in error and "a reproducer is in" in error
    assert not [it for it in (tmp_path / "temp").rglob("*") if it.is_file()]


@pytest.mark.parametrize("flags", ["--int8-static", "--int4", "--int8 --max-error 0.01", "--fp16"])
def test_calibration_in_pieces_writes_the_same_model(flags, tmp_path):
    random = np.random.default_rng(0)
    (tmp_path / "data").mkdir()
    for index, length in enumerate([9, 30, 30, 30, 5]):
        ids = random.integers(0, 50, (2, length))
        feeds = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        np.savez(tmp_path / f"data/{index}.npz", **feeds)
    job = ["optimize", TESTDATA / "exports/tiny_bert.onnx", *flags.split(), "--threads", 3]
    job += ["--min-elements", 0, "--calibration", tmp_path / "data"]
    run(*job, "-o", tmp_path / "whole.onnx")
    run(*job, "-o", tmp_path / "cut.onnx", *LEAST)
    assert (tmp_path / "cut.onnx").read_bytes() == (tmp_path / "whole.onnx").read_bytes()


@measures_memory
def test_verification_stays_within_the_limit(tmp_path):
    job = ["optimize", chain(tmp_path / "m.onnx", 40, 1024), "-o", tmp_path / "out.onnx"]
    job += ["--fp16", "--verify", "--max-memory", "8MiB"]
    floor = report("optimize", EXPORTS[0], *job[2:])["peak_memory_bytes"]
    assert report(*job)["peak_memory_bytes"] > floor + 150 * MIB
    assert report(*job, "--run-memory", "32MiB")["peak_memory_bytes"] < floor + 48 * MIB


@measures_memory
def test_calibration_memory_does_not_grow_with_the_layers(tmp_path):
    np.savez(tmp_path / "x.npz", x0=np.random.default_rng(0).standard_normal((4096, 64), "f"))
    options = ["--int8-static", "--calibration", tmp_path / "x.npz", "--run-memory", "16MiB"]
    few, many = (
        report(
            "optimize", chain(tmp_path / f"m{it}.onnx", it, 64), "-o", tmp_path / "o.onnx", *options
        )
        for it in (10, 100)
    )
    assert many["after"]["operators"]["QuantizeLinear"] >= 100
    assert many["peak_memory_bytes"] < 1.3 * few["peak_memory_bytes"]


def test_a_limit_that_nothing_could_keep_is_refused():
    assert "less than 1MiB" in run("verify", *EXPORTS[:2], "--run-memory", 1, status=2).stderr


def test_generated_samples_shrink_to_the_limit(tmp_path):
    """Every pixel attends to every other, which no cut makes smaller."""
    graph = """g (float[N, 2, H, W] x) => (float[N, ?, ?] y) <int64[3] flat = {0, 2, -1}> {
        keys = Reshape(x, flat)  queries = Transpose<perm = [0, 2, 1]>(keys)
        scores = MatMul(queries, keys)  weights = Softmax(scores)  y = MatMul(weights, queries) }"""
    model = write(tmp_path / "m.onnxtxt", graph)
    result = report("verify", model, model, "--run-memory", "48MiB")
    assert len(result["samples"]) >= 3 and "W=96" not in str(result["samples"])
    assert "can't be cut" not in str(result["notes"])


@measures_memory
def test_a_large_output_goes_to_disk_as_it_arrives(tmp_path):
    graph = """g (float[1] x) => (float[?] y) <int64[1] size = {%d}> { y = Expand(x, size) }"""
    small, large = (
        report(
            "optimize",
            write(tmp_path / "m.onnxtxt", graph % it),
            "-o",
            tmp_path / "o.onnx",
            "--verify",
            "--run-memory",
            "80MiB",
        )["peak_memory_bytes"]
        for it in (16, 16 * MIB)
    )
    assert large < small + 80 * MIB


def test_a_graph_of_very_many_nodes_is_loaded_in_pieces(tmp_path):
    steps = " ".join(f"v{i + 1} = Sin(v{i})" for i in range(9000))
    model = write(tmp_path / "m.onnxtxt", f"g (float[1] v0) => (float[1] v9000) {{ {steps} }}")
    result = report("verify", model, model)
    assert result["loads"] and pieces(result) == [5]
