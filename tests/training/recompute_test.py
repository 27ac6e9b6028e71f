"""--recompute: the same gradients, with less kept."""

import json
import re

import numpy as np
import onnx
import pytest

from tests.support import command, exports, judge
from tests.training import support

SIZES = ["--dim", "N=4096"]


def residual(layers, norm_first=False, inner="Tanh (%s)"):
    """Of `layers` units, each of which widens 8 to 32 and back."""
    weights, nodes = [], []
    for i in range(layers):
        weights.append(f"float[8,32] u{i}, float[32,8] d{i}, float[8] pos{i}")
        x, y = f"x{i}", f"x{i + 1}"
        nodes.append(
            (f"n{i} = LayerNormalization ({x}, pos{i}) " if norm_first else "")
            + f"a{i} = MatMul ({f'n{i}' if norm_first else x}, u{i}) e{i} = Mul (a{i}, small) "
            + f"h{i} = {inner % f'e{i}'} b{i} = MatMul (h{i}, d{i}) "
            + (
                f"{y} = Add ({x}, b{i})"
                if norm_first
                else f"s{i} = Add ({x}, b{i}) {y} = LayerNormalization (s{i}, pos{i})"
            )
        )
    constants = "float small = {0.05}, float ratio = {0.25}, bool on = {1}"
    return support.model(
        f"g (float[N,8] x0) => (float[N,8] x{layers}) <{', '.join(weights)}, {constants}> "
        f"{{ {' '.join(nodes)} }}"
    )


def generate(proto, folder, *flags):
    folder.mkdir(exist_ok=True)
    return json.loads(support.generate(proto, folder, "--portable", "--json", *flags).stdout)


def gradients(path, proto, feeds, optimized=True):
    session = judge.session(path, optimized)
    known = support.weights(proto) | feeds
    return session.run(None, {it.name: known[it.name] for it in session.get_inputs()})


def check(proto, feeds, folder, *flags, common=()):
    """Returns what the report says of the recomputation."""
    generate(proto, folder / "plain", *common)
    report = generate(proto, folder / "saving", *flags, *common)
    before, after = (folder / it / "out/gradient_model.onnx" for it in ("plain", "saving"))
    onnx.checker.check_model(after, full_check=True)
    for optimized in (False, True):
        expected = gradients(before, proto, feeds, optimized)
        # A gradient that is 0 but for rounding, as a key's bias has, has no relative error.
        noise = 1e-7 * max(np.abs(it).max() for it in expected)
        for got, wanted in zip(gradients(after, proto, feeds, optimized), expected, strict=True):
            assert judge.relative_error(got, wanted) < 1e-5 or np.abs(got - wanted).max() < noise
    return report["recomputation"]


FEEDS = {
    name: np.random.default_rng(len(name)).normal(size=(5, 8)).astype("f")
    for name in ("x0", "target")
}


@pytest.mark.parametrize("norm_first", [False, True])
def test_layers_keep_only_their_boundaries(norm_first, tmp_path):
    report = check(residual(4, norm_first), FEEDS, tmp_path, "--recompute", "layers", *SIZES)
    assert report["recomputed_blocks"] == 3
    assert report["peak_bytes_after"] < 0.7 * report["peak_bytes_before"]
    # Three blocks no longer keep their wide values, of 32 floats a row.
    kept = [report[f"kept_bytes_{it}"]["number"] for it in ("before", "after")]
    assert kept[0] - kept[1] >= 3 * 32 * 4 * 4096
    assert report["kept_bytes_after"]["formula"] == f"{kept[1] / 4096:.0f}*N"


@pytest.mark.parametrize("is_fixed", [False, True])
@pytest.mark.parametrize("name", ["bert", "gpt2", "llama", "resnet", "vit"])
def test_exports(name, is_fixed, tmp_path):
    session = judge.session(exports.path(name))
    feeds = exports.feeds(session, 2, 6, "right", 3)
    shapes = exports.fixed_shapes(feeds) if is_fixed else []
    command.run("convert", exports.path(name), "-o", tmp_path / "model.onnx", *shapes)
    feeds["target"] = np.ones_like(session.run(None, feeds)[0])
    proto = onnx.load(tmp_path / "model.onnx")
    assert check(proto, feeds, tmp_path, "--recompute", "layers")["recomputed_blocks"] >= 2


@pytest.mark.parametrize("is_fixed", [False, True])
def test_neither_we_nor_the_runtime_undo_it(is_fixed, tmp_path):
    import onnxruntime

    proto = residual(4)
    for value in [*proto.graph.input, *proto.graph.output] if is_fixed else []:
        value.type.tensor_type.shape.dim[0].dim_value = 5
    generate(proto, tmp_path, "--recompute", "layers")
    command.run("optimize", tmp_path / "out/gradient_model.onnx", "-o", tmp_path / "ours.onnx")
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "theirs.onnx")
    onnxruntime.InferenceSession(tmp_path / "ours.onnx", options)
    assert judge.operators(onnx.load(tmp_path / "theirs.onnx"))["Tanh"] == 4 + 3


def test_a_plain_chain_gets_fewer_blocks_than_layers(tmp_path):
    nodes = " ".join(f"a{i} = MatMul (x{i}, w{i}) x{i + 1} = Tanh (a{i})" for i in range(33))
    weights = ", ".join(f"float[8,8] w{i}" for i in range(33))
    proto = support.model(f"g (float[N,8] x0) => (float[N,8] x33) <{weights}> {{ {nodes} }}")
    report = generate(proto, tmp_path, "--recompute", "layers", *SIZES)["recomputation"]
    assert 4 <= report["recomputed_blocks"] <= 11


@pytest.mark.parametrize(
    "random", ["Dropout<seed=7> (%s, ratio, on)", "RandomUniformLike<seed=7.0> (%s)"]
)
def test_both_copies_get_the_same_random_numbers(random, tmp_path):
    text = "".join(
        f"a{i} = MatMul (x{i}, w{i}) r{i} = {random % f'a{i}'} m{i} = Mul (r{i}, a{i}) "
        f"t{i} = Tanh (m{i}) x{i + 1} = Add (x{i}, t{i}) "
        for i in range(3)
    )
    weights = "float[8,8] w0, float[8,8] w1, float[8,8] w2, float ratio = {0.25}, bool on = {1}"
    proto = support.model(f"g (float[N,8] x0) => (float[N,8] x3) <{weights}> {{ {text} }}")
    assert check(proto, FEEDS, tmp_path, "--recompute", "layers")["recomputed_nodes"] > 0
    operators = judge.operators(onnx.load(tmp_path / "saving/out/gradient_model.onnx"))
    assert operators[random.split("<")[0]] == 3


def recomputed(report):
    return {it["cluster"]: it["recomputed"] for it in report["clusters"] if it["recomputed"]}


def test_clusters_are_listed_and_chosen(tmp_path):
    proto = residual(4, inner="Relu (%s)")
    listed = generate(proto, tmp_path, "--recompute", "none")["recomputation"]
    row = next(it for it in listed["clusters"] if it["cluster"] == "MatMul+Mul+Relu+")
    assert (row["occurrences"], row["bytes_saved"]["formula"]) == (4, "128*N")
    assert row["operations_added"]["formula"] == f"{2 * 8 * 32 + 2 * 32}*N"
    assert listed["recomputed_nodes"] == 0
    plan = "MatMul+Mul+Relu+:1:-1, MatMul+Mul+Relu+:1:2"
    assert recomputed(check(proto, FEEDS, tmp_path, "--recompute", plan)) == {row["cluster"]: 2}
    without_products = generate(proto, tmp_path, "--recompute", plan, "--recompute-probe", "0:0")
    assert "has no cluster 'MatMul+Mul+Relu+'" in without_products["warnings"][0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_plan_in_a_file(encoding, tmp_path):
    plan = tmp_path / "plan.json"
    plan.write_text('[\r\n  "MatMul+Mul+Tanh+:1:-1,Erf+:0:-1"\r\n]\r\n', encoding)
    report = generate(residual(3), tmp_path, "--recompute", plan)["recomputation"]
    assert recomputed(report) == {"MatMul+Mul+Tanh+": 3}


def test_a_compromise_keeps_the_narrower_value(tmp_path):
    text = """g (float[N,8] x0) => (float[N,8] y) <float[8,8] u, float[8,8] w> {
      a = MatMul (x0, u)  h = Cast<to=10> (a)  f = Cast<to=1> (h)  y = MatMul (f, w)
    }"""
    flags = ["--recompute-probe", "0:0", "--recompute"]
    report = check(support.model(text), FEEDS, tmp_path, *flags, "Cast+:2:-1")
    assert recomputed(report) == {"Cast+": 1}
    assert [it["bytes_saved"]["formula"] for it in report["clusters"] if it["recomputed"]] == [
        "16*N"
    ]
    plain = generate(support.model(text), tmp_path, *flags, "Cast+:1:-1")
    assert plain["recomputation"]["recomputed_nodes"] == 0


def test_a_budget_buys_no_more_than_it_must(tmp_path):
    proto = residual(8)
    full = generate(proto, tmp_path, "--recompute", "layers", *SIZES)["recomputation"]
    least, most = full["peak_bytes_after"], full["peak_bytes_before"]
    assert (
        generate(proto, tmp_path, "--recompute", most, *SIZES)["recomputation"]["recomputed_nodes"]
        == 0
    )
    between = check(proto, FEEDS, tmp_path, "--recompute", (least + most) // 2, *SIZES)
    assert between["peak_bytes_after"] <= (least + most) // 2
    assert 0 < between["added_arithmetic"] < full["added_arithmetic"]
    refusal = support.generate(proto, tmp_path, "--recompute", "1KiB", *SIZES, status=1)
    assert "the activations take at least" in refusal.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--recompute 1GiB", "add --dim N=N"),
        ("--recompute layers --dim M=2", "no input has a dimension 'M'; they have N"),
        ("--recompute Tanh+:3:1", "is not CLUSTER:STRATEGY:COUNT"),
        ("--recompute blocks", "is not layers, none"),
        ("--dim N=2", "do nothing without --recompute"),
    ],
)
def test_refusals(flags, message, tmp_path):
    assert message in support.generate(residual(2), tmp_path, *flags.split(), status=2).stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["bert", "gpt2", "resnet"])
def test_every_listed_cluster_at_once_under_cross_entropy(name, tmp_path):
    session = judge.session(exports.path(name))
    feeds = exports.feeds(session, 2, 6, "right", 0)
    feeds["labels"] = np.zeros(session.run(None, feeds)[0].shape[:-1], np.int64)
    sizes = {
        f"--dim={dim}={size}"
        for it in session.get_inputs()
        for dim, size in zip(it.shape, feeds[it.name].shape, strict=True)
        if isinstance(dim, str)
    }
    proto, loss = onnx.load(exports.path(name)), ["--loss", "cross-entropy"]
    listed = generate(proto, tmp_path, *loss, "--recompute", "none", *sizes)["recomputation"]
    assert listed["kept_bytes_before"]["number"] > 0 and "?" not in json.dumps(listed)
    plan = ",".join(f"{it['cluster']}:2:-1" for it in listed["clusters"])
    assert check(proto, feeds, tmp_path, "--recompute", plan, common=loss)["recomputed_nodes"] > 0


def test_an_extra_output_on_a_side_branch(tmp_path):
    proto = residual(3)
    proto.graph.node.insert(5, onnx.helper.make_node("Neg", ["h0"], ["side"]))
    report = check(
        proto, FEEDS, tmp_path, "--recompute", "layers", common=["--extra-output", "side"]
    )
    assert report["recomputed_blocks"] == 2


def test_the_least_size_of_a_refusal_is_a_budget_that_is_met(tmp_path):
    """At one row, the weights' gradients would outweigh the activations."""
    proto, sizes = residual(4), ["--dim", "N=1"]
    refusal = support.generate(proto, tmp_path, "--recompute", "1", *sizes, status=1).stderr
    least = int(re.search(r"at least (\d+) bytes", refusal)[1])
    layers = generate(proto, tmp_path, "--recompute", "layers", *sizes)["recomputation"]
    assert least <= layers["peak_bytes_after"]
    assert (
        generate(proto, tmp_path, "--recompute", least, *sizes)["recomputation"]["peak_bytes_after"]
        <= least
    )


def test_sizes_may_be_a_list(tmp_path):
    flags = ["--recompute", "layers", "--dim"]
    listed, single = (generate(residual(4), tmp_path, *flags, it) for it in ("N=1, N=64", "N=64"))
    assert listed["recomputation"] == single["recomputation"]
