"""The metadata sidecar."""

import shutil

import onnx
import pytest
from onnx import helper

from tests.io import models
from tests.io.models import assert_runs_like, listing, save
from tests.support.command import TESTDATA, report, run


@pytest.fixture
def model():
    model = models.add_metadata(models.every_place(300), 2000)
    model.metadata_props.add(key="tokenizer", value="t" * 100_000)
    model.metadata_props.add(key="last", value="small")
    return model


def split(model, folder):
    source, out = save(model, folder / "in.onnx"), folder / "out" / "model.onnx"
    run("convert", source, "-o", out, "--metadata", "split")
    return out


def rejoined(path):
    """The model as we load it, and the warnings."""
    joined = path.parents[1] / "joined.onnx"
    warnings = report("convert", path, "-o", joined)["warnings"]
    return onnx.load(joined), warnings


def properties(model):
    return [entry.key for entry in model.metadata_props]


def test_metadata_is_split_when_nothing_else_helps_and_comes_back_whole(tmp_path, model):
    source, out = save(model, tmp_path / "in.onnx"), tmp_path / "out" / "model.onnx"
    result = report("convert", source, "-o", out, "--max-proto-size", "40KB")
    assert result["save_steps"] == ["split-metadata"]
    assert listing(out.parent) == ["model.onnx", "model.onnx.meta"]
    assert_runs_like(out, model)
    bare = onnx.load(out)
    assert properties(bare) == ["labels", "license", "last", "onnxmill.metadata"]
    assert b"stack_trace" not in out.read_bytes()
    assert b"part " not in out.read_bytes()
    assert not bare.graph.value_info
    assert rejoined(out) == (model, [])


def test_all_steps_together(tmp_path, model):
    source, out = save(model, tmp_path / "in.onnx"), tmp_path / "out" / "model.onnx"
    steps = report("convert", source, "-o", out, "--max-proto-size", 7000)["save_steps"]
    assert steps == [
        "external-initializers",
        "external-constants",
        "external-small-tensors",
        "split-metadata",
    ]
    assert_runs_like(out, model)


def test_keep_refuses_and_strip_drops(tmp_path, model):
    source, out = save(model, tmp_path / "in.onnx"), tmp_path / "out" / "model.onnx"
    flags = ("--max-proto-size", "40KB", "--metadata")
    assert "--metadata keep" in run("convert", source, "-o", out, *flags, "keep", status=3).stderr
    assert report("convert", source, "-o", out, *flags, "strip")["save_steps"] == ["strip-metadata"]
    assert listing(out.parent) == ["model.onnx"]
    assert properties(onnx.load(out)) == ["labels", "license", "last"]


def test_a_middling_property_stays_unless_it_cant(tmp_path):
    model = models.sum_of_weights(1, 4)
    helper.set_model_props(model, {"classes": "c" * 20_000})
    out = split(model, tmp_path)
    assert onnx.load(out) == model
    run("convert", out, "-o", out, "--max-proto-size", 1000)
    assert rejoined(out) == (model, [])


def test_what_a_custom_operator_gives_stays_declared(tmp_path):
    nodes = [
        helper.make_node("Neg", ["x"], ["a"]),
        helper.make_node("Op", ["a"], ["b"], domain="my"),
    ]
    model = models.model_of(4, ["c"], [*nodes, helper.make_node("Neg", ["b"], ["c"])])
    model.opset_import.add(domain="my", version=1)
    model.graph.value_info.extend(models.vector(name, 4) for name in "abc")
    model.graph.value_info[1].doc_string = "goes all the same"
    out = split(model, tmp_path)
    assert list(onnx.load(out).graph.value_info) == [models.vector("b", 4)]
    assert rejoined(out) == (model, [])


def edit_model(out):
    model = onnx.load(out)
    model.graph.node[0].name = "edited"
    onnx.save(model, out)


def swap_sidecar(out):
    other = onnx.load(out.parents[1] / "in.onnx")
    other.doc_string = "the same graph, with other metadata"
    shutil.copy(f"{split(other, out.parents[1] / 'other')}.meta", out.parent)


def patch(offset, byte):
    def apply(out):
        with out.with_suffix(".onnx.meta").open("r+b") as file:
            file.seek(offset)
            file.write(byte)

    return apply


@pytest.mark.parametrize(
    ("damage", "warning"),
    [
        (edit_model, "stale"),
        (swap_sidecar, "stale"),
        (lambda out: save(models.sum_of_weights(), out), "stale"),
        (lambda out: out.with_suffix(".onnx.meta").unlink(), "missing"),
        (lambda out: out.with_suffix(".onnx.meta").write_bytes(b"ONNX"), "truncated"),
        (patch(8, b"\x02"), "format version 2"),
        (patch(5000, b"\xff"), "damaged"),
    ],
)
def test_a_sidecar_that_does_not_match_is_ignored_with_a_warning(tmp_path, model, damage, warning):
    out = split(model, tmp_path)
    damage(out)
    loaded, [message] = rejoined(out)
    assert "model.onnx.meta" in message
    assert warning in message.replace(str(tmp_path), "")
    assert not loaded.doc_string
    assert "onnxmill.metadata" not in properties(loaded)


def test_a_model_and_its_sidecar_can_be_renamed_together(tmp_path, model):
    out = split(model, tmp_path)
    out.with_suffix(".onnx.meta").rename(out.with_name("new.onnx.meta"))
    assert rejoined(out.rename(out.with_name("new.onnx"))) == (model, [])


def test_a_repeated_mark_does_not_outlive_the_load(tmp_path, model):
    out = split(model, tmp_path)
    bare = onnx.load(out)
    bare.metadata_props.append(bare.metadata_props[-1])
    assert rejoined(save(bare, out)) == (model, [])


def test_version_1_still_loads(tmp_path):
    shutil.copytree(TESTDATA / "formats", tmp_path / "samples")
    loaded, warnings = rejoined(tmp_path / "samples" / "version_1.onnx")
    original = onnx.load(tmp_path / "samples" / "every_place.onnx")
    for tensor in [*models.tensors(loaded), *models.tensors(original)]:
        elements = onnx.numpy_helper.to_array(tensor).tobytes()
        for field in ("float_data", "double_data", "int32_data", "int64_data", "uint64_data"):
            tensor.ClearField(field)
        tensor.raw_data = elements
    assert (loaded, warnings) == (original, [])
