"""What the loader opens, and how it refuses the rest."""

import gzip
import os
import pickle
import resource
import struct

import numpy as np
import onnx
import pytest
import safetensors.numpy
from onnx import TensorProto, helper

from tests.io import models
from tests.io.models import assert_runs_like, listing, point_at, save, save_external
from tests.support.command import run

LFS_POINTER = b"version https://git-lfs.example/spec/v1\noid sha256:4d7a\nsize 12345\n"


def loads_as(source, model, tmp_path, **options):
    run("convert", source, "-o", tmp_path / "out" / "model.onnx", **options)
    assert onnx.load(tmp_path / "out" / "model.onnx") == model


def refusal(source, tmp_path, status=3):
    """The one line of the message, without the test's own folder."""
    before = listing(tmp_path)
    result = run("convert", source, "-o", tmp_path / "out" / "model.onnx", status=status)
    assert listing(tmp_path) == before
    assert result.stdout == ""
    [line] = result.stderr.splitlines()
    assert source.name in line
    return line.replace(str(tmp_path), "")


def with_entries(folder, **entries):
    """Saves a model of one tensor with these keys. Returns its path and the tensor's bytes."""
    model = models.sum_of_weights(1)
    data = point_at(model.graph.initializer[0], **entries)
    return save(model, folder / "in.onnx"), data


@pytest.mark.parametrize("model_is_linked", [True, False])
def test_the_hugging_face_cache(tmp_path, model_is_linked):
    model = models.sum_of_weights()
    snapshot = tmp_path / "models--a--b" / "snapshots" / "0123" / "onnx"
    source = save_external(model, snapshot / "model.onnx", "model.onnx_data")
    (tmp_path / "models--a--b" / "blobs").mkdir()
    for index, name in enumerate(["model.onnx_data"] + ["model.onnx"] * model_is_linked):
        (snapshot / name).rename(snapshot / f"../../../blobs/{index}")
        (snapshot / name).symlink_to(f"../../../blobs/{index}")
    loads_as(source, model, tmp_path)

    blobs = models.contents(tmp_path / "models--a--b" / "blobs")
    run("convert", source, "-o", source, "--external-data", "always")
    assert_runs_like(source, model)
    assert models.contents(tmp_path / "models--a--b" / "blobs") == blobs


def test_links_within_the_folder_and_to_the_model(tmp_path):
    model = models.sum_of_weights()
    source = save_external(model, tmp_path / "real" / "in.onnx", "data")
    (tmp_path / "real" / "data").rename(tmp_path / "real" / "blob")
    (tmp_path / "real" / "data").symlink_to("blob")
    os.link(tmp_path / "real" / "blob", tmp_path / "second_link")
    (tmp_path / "folder").symlink_to("real")
    (tmp_path / "alias.onnx").symlink_to(source)
    for path in (source, tmp_path / "folder" / "in.onnx", tmp_path / "alias.onnx"):
        loads_as(path, model, tmp_path)


def test_twenty_thousand_files_under_the_usual_descriptor_limit(tmp_path):
    model = models.model_of(4, ["w0"])
    for index in range(20_000):
        raw = struct.pack("4f", index, 1, 2, 3)
        model.graph.initializer.add(name=f"w{index}", dims=[4], data_type=1, raw_data=raw)
    scattered = onnx.ModelProto.FromString(model.SerializeToString())
    for tensor in scattered.graph.initializer:
        (tmp_path / tensor.name).write_bytes(point_at(tensor, location=tensor.name))

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))

    loads_as(save(scattered, tmp_path / "in.onnx"), model, tmp_path, preexec_fn=limit)


@pytest.mark.parametrize(
    ("entries", "file", "padding"),
    [
        ({"location": "data"}, "data", 0),
        ({"location": "data", "length": 8192}, "data", 0),
        ({"location": "data", "offset": 3}, "data", 3),
        ({"location": "data", "length": 0, "checksum": "0", "basepath": "/x"}, "data", 0),
        ({"location": "sub\\data"}, "sub/data", 0),
        ({"location": "./sub/../sub/a..b"}, "sub/a..b", 0),
        ({"location": "poids é 重み.bin"}, "poids é 重み.bin", 0),
    ],
)
def test_spellings_of_a_reference(tmp_path, entries, file, padding):
    source, data = with_entries(tmp_path, **entries)
    (tmp_path / "sub").mkdir()
    (tmp_path / file).write_bytes(bytes(padding) + data + b"more")
    loads_as(source, models.sum_of_weights(1), tmp_path)


def test_ir_3(tmp_path):
    model = models.sum_of_weights(1)
    model.ir_version, model.opset_import[0].version = 3, 8
    model.graph.input.append(models.vector("w0", 2048))
    loads_as(save(model, tmp_path / "in.onnx"), model, tmp_path)


def test_onnx_runtimes_operators_need_no_import(tmp_path):
    node = helper.make_node("Gelu", ["x"], ["g"], domain="com.microsoft")
    source = save(models.model_of(4, ["g"], [node]), tmp_path / "in.onnx")
    assert "com.microsoft" in run("convert", source, "-o", source).stderr
    assert onnx.load(source).opset_import[1].domain == "com.microsoft"


@pytest.mark.parametrize(
    ("contents", "named"),
    [
        (b"", "empty"),
        (LFS_POINTER, "Git LFS"),
        (b"\n<!DOCTYPE html><html>", "HTML"),
        (b"PK\x03\x04" + bytes(26) + b"archive/data.pkl", "zip archive or a PyTorch checkpoint"),
        (pickle.dumps({"weight": 1}, 2), "PyTorch checkpoint"),
        (safetensors.numpy.save({"w": np.zeros(4)}), "safetensors"),
        (b"GGUF\x03" + bytes(40), "GGUF"),
        (b"\x14\0\0\0ORTM" + bytes(40), ".ort"),
        (gzip.compress(b"model", mtime=0), "gzip"),
        (b'{"error": "not found"}', "JSON"),
        (b"hello\n", "text"),
        (bytes(1000), "not an ONNX model"),
        (np.random.default_rng(0).bytes(1000), "not an ONNX model"),
        (models.weight("a tensor", 4).SerializeToString(), "not an ONNX model"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_other_files_are_named_for_what_they_are(tmp_path, contents, named):
    (tmp_path / "in.onnx").write_bytes(contents)
    assert named in refusal(tmp_path / "in.onnx", tmp_path)


def test_a_producer_may_look_like_another_format(tmp_path):
    model = models.sum_of_weights(1)
    model.producer_name = "ORTModule"
    loads_as(save(model, tmp_path / "in.onnx"), model, tmp_path)


def test_a_missing_input_and_a_pipe(tmp_path):
    assert "no such file" in refusal(tmp_path / "in.onnx", tmp_path)
    os.mkfifo(tmp_path / "pipe")
    assert "pipe or a device" in refusal(tmp_path / "pipe", tmp_path)


def test_an_unreadable_input(tmp_path):
    # Not even root can open a link to itself.
    (tmp_path / "loop.onnx").symlink_to("loop.onnx")
    assert "can't" in refusal(tmp_path / "loop.onnx", tmp_path, status=4)
    if os.geteuid() != 0:
        save(models.sum_of_weights(), tmp_path / "in.onnx").chmod(0)
        assert "denied" in refusal(tmp_path / "in.onnx", tmp_path, status=4)


@pytest.mark.parametrize("kept", [2, 40, 9000, -7, -6, -1])
def test_a_truncated_input(tmp_path, kept):
    (tmp_path / "in.onnx").write_bytes(models.sum_of_weights().SerializeToString()[:kept])
    assert "truncated" in refusal(tmp_path / "in.onnx", tmp_path)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [(None, "does not exist"), (bytes(8191), "too short"), (LFS_POINTER, "LFS")],
    ids=range(3),
)
def test_a_missing_or_short_data_file(tmp_path, contents, cause):
    source, _ = with_entries(tmp_path, location="weights.bin")
    if contents:
        (tmp_path / "weights.bin").write_bytes(contents)
    message = refusal(source, tmp_path)
    assert all(part in message for part in ("'w0'", "/weights.bin", cause))


@pytest.mark.parametrize(
    "location", ["../data", "..\\data", "a/../../data", "ABSOLUTE", "link", "up/data"]
)
def test_a_location_may_not_leave_the_folder(tmp_path, location):
    source, data = with_entries(
        tmp_path / "in", location=location.replace("ABSOLUTE", str(tmp_path / "data"))
    )
    (tmp_path / "data").write_bytes(data)
    (tmp_path / "in" / "link").symlink_to("../data")
    (tmp_path / "in" / "up").symlink_to("..")
    assert "outside the model's folder" in refusal(source, tmp_path)


@pytest.mark.parametrize(
    "entries", [{"offset": -1}, {"offset": "1e3"}, {"offset": 2**63 - 1}, {"length": 8188}]
)
def test_a_bad_offset_or_length(tmp_path, entries):
    source, data = with_entries(tmp_path, location="data", **entries)
    (tmp_path / "data").write_bytes(data)
    assert next(iter(entries)) in refusal(source, tmp_path)


def test_an_external_tensor_may_keep_its_raw_data_but_no_typed_field(tmp_path):
    source, data = with_entries(tmp_path, location="data")
    (tmp_path / "data").write_bytes(data)
    model = models.structure(source)
    model.graph.initializer[0].raw_data = bytes(len(data))
    loads_as(save(model, source), models.sum_of_weights(1), tmp_path)
    model.graph.initializer[0].ClearField("raw_data")
    model.graph.initializer[0].int64_data.extend(range(1000))
    assert "also holds typed elements" in refusal(save(model, source), tmp_path)


def overflow(model):
    model.graph.initializer[0].dims[:] = [2**40, 2**40]


def huge(model):
    model.graph.initializer[0].dims[:] = [2**40]


def wrong_field(model):
    model.graph.initializer.add(
        name="t", data_type=TensorProto.INT64, dims=[99], float_data=[0] * 198
    )


def cycle(model):
    model.graph.node.extend(helper.make_node("Neg", [a], [b]) for a, b in ("ab", "ba"))


def duplicate(model):
    model.graph.initializer[1].name = "w0"


def recursion(model):
    for name, callee in ("FG", "GF"):
        call = helper.make_node(callee, [], ["z"], domain="local")
        opsets = [helper.make_opsetid("local", 1)]
        model.functions.append(helper.make_function("local", name, [], ["z"], [call], opsets))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (overflow, "overflow"),
        (huge, "needs 4398046511104"),
        (wrong_field, "float_data"),
        (cycle, "cycle"),
        (duplicate, "'w0' is defined twice"),
        (recursion, "cycle of calls"),
    ],
)
def test_a_malformed_model(tmp_path, damage, cause):
    model = models.sum_of_weights()
    damage(model)
    assert cause in refusal(save(model, tmp_path / "in.onnx"), tmp_path)


def nested(levels):
    """The bytes of a model with that many subgraphs, one inside the other."""
    graph = b""
    for _ in range(levels):
        graph = models.field(
            1, models.field(5, b"\x0a\x01g" + models.field(6, graph)) + b"\x22\x02Op"
        )
    return b"\x08\x08" + models.field(7, graph) + models.field(8, b"\x10\x63")


def test_nesting_has_a_limit(tmp_path):
    source = tmp_path / "in.onnx"
    for levels in (34, 5000):
        source.write_bytes(nested(levels))
        assert "nested too deeply" in refusal(source, tmp_path)
    (tmp_path / "in.onnxtxt").write_text("g () => () { x = If <a = " * 100_000)
    assert "nested too deeply" in refusal(tmp_path / "in.onnxtxt", tmp_path)
    source.write_bytes(nested(31))
    run("convert", source, "-o", source)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("g (float x) => (float y) {\n y = Neg(x }", "line: 2"),
        ("<ir_version: 99999999999999999999>", "out of range"),
    ],
)
def test_bad_text(tmp_path, text, cause):
    (tmp_path / "in.onnxtxt").write_text(text)
    assert cause in refusal(tmp_path / "in.onnxtxt", tmp_path)
