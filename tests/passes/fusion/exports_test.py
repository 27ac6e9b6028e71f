"""The committed exports, fused for each target."""

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.passes.fusion import support
from tests.support import command, judge, traps
from tests.support.exports import TRANSFORMERS, feeds, path


@pytest.mark.parametrize("target", support.TARGETS)
@pytest.mark.parametrize("name", TRANSFORMERS)
def test_every_block_is_fused(name, target, tmp_path):
    support.fuse_whole(path(name), tmp_path / "out.onnx", target)
    original = judge.session(path(name))
    for optimized in (False, True):
        fused = judge.session(tmp_path / "out.onnx", optimized)
        for shape in support.SHAPES:
            support.assert_agree(
                fused, original, feeds(original, *shape), name in ("gpt2", "llama")
            )


@pytest.mark.parametrize("target", support.TARGETS)
@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("wav2vec2", [(1, 400), (2, 719), (2, 720), (3, 2345)]),
        ("segformer", [(1, 3, 29, 29), (2, 3, 64, 45), (1, 3, 97, 66)]),
    ],
)
def test_heads_after_strided_convolutions(name, shapes, target, tmp_path):
    source = command.TESTDATA / "any_size" / f"tiny_{name}.onnx"
    support.fuse_whole(source, tmp_path / "out.onnx", target)
    key, random = onnx.load(source).graph.input[0].name, np.random.default_rng(0)
    runs = [{key: random.standard_normal(shape, np.float32)} for shape in shapes]
    judge.assert_same_results(source, tmp_path / "out.onnx", runs, 1e-4)


def test_the_runtime_makes_no_slow_norm_of_a_cpu_result(tmp_path):
    command.run("optimize", path("bert"), "-o", tmp_path / "out.onnx", "--target", "ort-cpu")
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "loaded.onnx")
    onnxruntime.InferenceSession(tmp_path / "out.onnx", options)
    loaded = judge.operators(onnx.load(tmp_path / "loaded.onnx"))
    assert (loaded["LayerNormalization"], loaded["SkipLayerNormalization"]) == (4, 0)


@pytest.mark.parametrize("target", support.TARGETS)
@pytest.mark.parametrize("name", ["gpt2", "llama", "whisper_merged"])
def test_one_name_for_every_length(name, target, tmp_path):
    model = onnx.load(path(name))
    for value in model.graph.input:
        for dim in value.type.tensor_type.shape.dim[1:]:
            if dim.dim_param:
                dim.dim_param = "sequence"
    onnx.save(model, tmp_path / "in.onnx")
    support.fuse_whole(tmp_path / "in.onnx", tmp_path / "out.onnx", target)
    original, fused = judge.session(path(name)), judge.session(tmp_path / "out.onnx", reuse=False)
    for shape in support.SHAPES:
        support.assert_agree(fused, original, feeds(original, *shape), name != "whisper_merged")


@pytest.mark.parametrize("target", support.TARGETS)
@pytest.mark.parametrize("name", ["bert", "llama"])
def test_a_model_in_half_precision(name, target, tmp_path):
    command.run("convert", path(name), "-o", tmp_path / "half.onnx", "--fp16")
    support.fuse_whole(tmp_path / "half.onnx", tmp_path / "out.onnx", target)
    original, fused = judge.session(path(name)), judge.session(tmp_path / "out.onnx")
    for shape in support.SHAPES:
        support.assert_agree(fused, original, feeds(original, *shape), name == "llama", 1e-2)


@pytest.mark.parametrize("target", support.TARGETS)
@pytest.mark.parametrize("name", ["albert", "bert", "gpt2", "llama"])
def test_layers_share_one_mask(name, target, tmp_path):
    support.fuse_whole(path(name), tmp_path / "out.onnx", target)
    nodes = [it for it in onnx.load(tmp_path / "out.onnx").graph.node if "Attention" in it.op_type]
    mask_inputs = {
        ("", "Attention"): slice(3, 4),
        ("com.microsoft", "Attention"): slice(3, 6),
        ("com.microsoft", "MultiHeadAttention"): slice(4, 6),
    }
    masks = {tuple(it.input[mask_inputs[it.domain, it.op_type]]) for it in nodes}
    assert len(nodes) == 2
    assert len(masks) == 1
    assert any(masks.pop())


@pytest.mark.parametrize("target", support.TARGETS)
def test_shared_weights_are_packed_once(target, tmp_path):
    support.fuse_whole(path("albert"), tmp_path / "out.onnx", target)
    shapes = [list(it.dims) for it in onnx.load(tmp_path / "out.onnx").graph.initializer]
    assert shapes.count([32, 96]) == 1
    # The output projection and the pooler.
    assert shapes.count([32, 32]) == 2


def test_each_opset_gets_the_operators_that_it_has(tmp_path):
    def optimize(*arguments):
        done = command.run("optimize", path("bert"), "-o", tmp_path / "out.onnx", *arguments)
        found = judge.operators(onnx.load(tmp_path / "out.onnx"))
        return done.stdout, [found[it] for it in ("LayerNormalization", "Gelu", "Attention")]

    summary, counts = optimize("--explain")
    assert counts == [0, 0, 0]
    assert (
        "--opset 17 would fuse 5 LayerNormalization; --opset 20 also 2 Gelu; "
        "--opset 23 also 2 Attention"
    ) in summary
    assert summary.count("LayerNormalization needs opset 17") == 5
    assert optimize("--opset", 17)[1] == [5, 0, 0]
    assert optimize("--opset", 20)[1] == [5, 2, 0]
    summary, counts = optimize("--opset", 23, "--explain")
    assert counts == [5, 2, 2]
    assert "fuse" not in summary.replace(str(tmp_path), "")


@pytest.mark.parametrize("arguments", support.TARGETS.values())
@pytest.mark.parametrize(
    "trap",
    [it for it in traps.load() if "attention" in it.name or "layer_norm" in it.name],
    ids=str,
)
def test_trap(trap, arguments, tmp_path):
    traps.check(trap, tmp_path, *arguments.split())


def shrunk(given):
    """The feeds with the first or the second axis of one input cut to 1, which may broadcast."""
    for name, data in given.items():
        for axis in range(min(data.ndim, 2)):
            yield given | {name: data.take([0], axis)}


@pytest.mark.parametrize("target", support.TARGETS)
@pytest.mark.parametrize("name", ["bert", "gpt2", "llama", "whisper_merged"])
def test_sizes_that_belie_their_names_give_the_result_or_an_error(name, target, tmp_path):
    support.fuse_whole(path(name), tmp_path / "out.onnx", target)
    original = judge.session(path(name), reuse=False)
    fused = judge.session(tmp_path / "out.onnx", reuse=False)
    tried = 0
    for past in (0, 4):
        values = feeds(original, 2, 3, "none", past)
        for feed in shrunk({it.name: values[it.name] for it in original.get_inputs()}):
            try:
                expected = original.run(None, feed)
                tried += 1
                actual = fused.run(None, feed)
            except Exception:
                continue
            judge.assert_close(actual, expected, 1e-4)
    assert tried > 0
