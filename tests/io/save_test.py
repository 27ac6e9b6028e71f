"""The saver's steps and flags, and what it does to the files around the output."""

import json
import os
import resource
import signal
import subprocess
import time

import numpy as np
import onnx
import pytest
import safetensors.numpy
from onnx import TensorProto, helper, numpy_helper

from tests.io import models
from tests.io.models import assert_runs_like, contents, listing, places, save, save_external
from tests.support import command
from tests.support.command import report, run

ALWAYS = ("--external-data", "always")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out" / "model.onnx"


def convert(model, out, *flags):
    """Returns the steps taken, after seeing that the plan was exact and that the output runs."""
    source = save(model, out.parents[1] / "in.onnx")
    before = listing(out.parents[1])
    planned = report("convert", source, "-o", out, *flags, "--dry-run")
    assert listing(out.parents[1]) == before
    done = report("convert", source, "-o", out, *flags)
    assert (done["files"], done["save_steps"]) == (planned["files"], planned["save_steps"])
    written = {str(path): path.stat().st_size for path in out.parent.iterdir()}
    assert {file["path"]: file["bytes"] for file in done["files"]} == written
    if "--max-proto-size" in flags:
        assert out.stat().st_size <= flags[flags.index("--max-proto-size") + 1]
    assert_runs_like(out, model)
    return done["save_steps"]


def test_the_ceiling_is_exact(out):
    model = models.every_place(2048)
    size = model.ByteSize()
    assert convert(model, out, "--max-proto-size", size) == []
    assert convert(model, out, "--max-proto-size", size - 1) == ["external-initializers"]


def test_initializers_leave_first_at_any_depth_and_repacked(out):
    model = models.every_place(2048)
    assert convert(model, out, "--max-proto-size", 120_000) == ["external-initializers"]
    initializers = {it.name for it in model.graph.initializer}
    assert set(places(out)) == initializers | {"chosen_then_weight", "chosen_else_weight"}
    for got, wanted in zip(onnx.load(out).graph.initializer, model.graph.initializer, strict=True):
        assert got.raw_data == numpy_helper.to_array(wanted).tobytes()


def test_constants_and_sparse_values_leave_next(out):
    model = models.every_place(2048)
    steps = convert(model, out, "--max-proto-size", 24_000)
    assert steps == ["external-initializers", "external-constants"]
    assert len(places(out)) == sum(it.name != "" for it in models.tensors(model))


def test_a_sparse_initializer_leaves_without_its_indices(out):
    model = models.model_of(512, ["sparse"])
    indices = numpy_helper.from_array(np.arange(500, dtype=np.int64), "indices")
    sparse = helper.make_sparse_tensor(models.weight("sparse", 500), indices, [512])
    model.graph.sparse_initializer.append(sparse)
    assert convert(model, out, "--max-proto-size", 5000) == ["external-constants"]
    assert list(places(out)) == ["sparse"]


def test_a_long_list_in_a_constant_becomes_a_tensor_only_if_it_must(out):
    node = helper.make_node("Constant", [], ["c"], value_floats=np.arange(2048.0).tolist())
    model = models.model_of(2048, ["c"], [node])
    assert convert(model, out, *ALWAYS) == []
    assert onnx.load(out) == model
    assert convert(model, out, "--max-proto-size", 1000) == ["external-constants"]


@pytest.mark.parametrize(("count", "ceiling"), [(200, 40_000), (50, 30_000)])
def test_the_threshold_drops_for_many_small_tensors(out, count, ceiling):
    steps = convert(models.sum_of_weights(300, count), out, "--max-proto-size", ceiling)
    assert steps == ["external-small-tensors"]


@pytest.mark.parametrize("route", ["direct", "identity", "function", "constant"])
def test_what_shape_inference_reads_stays_inline(out, route):
    sizes = numpy_helper.from_array(np.full(128, 16, np.int64), "sizes")
    parts = [f"part{i}" for i in range(128)]

    def split(name):
        return [
            helper.make_node("Split", ["w", name], parts),
            helper.make_node("Concat", parts[::-1], ["joined"], axis=0),
        ]

    opsets = [helper.make_opsetid("", 18)]
    function = helper.make_function("local", "F", ["w", "s"], ["joined"], split("s"), opsets)
    nodes = {
        "direct": split("sizes"),
        "identity": [helper.make_node("Identity", ["sizes"], ["same"]), *split("same")],
        "function": [helper.make_node("F", ["w", "sizes"], ["joined"], domain="local")],
        "constant": [helper.make_node("Constant", [], ["sizes"], value=sizes), *split("sizes")],
    }[route]
    weights = [models.weight("w", 2048)] + [sizes] * (route != "constant")
    model = models.model_of(2048, ["joined"], nodes, weights, [function] * (route == "function"))
    convert(model, out, *ALWAYS)
    assert list(places(out)) == ["w"]
    ceiling = out.stat().st_size - 1
    error = run("convert", out, "-o", out, "--max-proto-size", ceiling, status=3).stderr
    assert "ONNX Runtime needs inline (the largest is 'sizes')" in error


def test_a_model_that_cant_fit_is_refused_with_a_breakdown(tmp_path, out):
    model = models.add_metadata(models.every_place(512), 100)
    model.graph.initializer.append(
        helper.make_tensor("vocabulary", TensorProto.STRING, [100], [b"w" * 200] * 100)
    )
    source = save(model, tmp_path / "in.onnx")
    error = run("convert", source, "-o", out, "--max-proto-size", "10KB", status=3).stderr
    for part in (str(out), "19.5 KiB of strings", "'vocabulary'", "of metadata", "of structure"):
        assert part in error
    flags = ("--max-proto-size", "40KB", "--external-data", "never")
    assert "of weights" in run("convert", source, "-o", out, *flags, status=3).stderr
    assert listing(tmp_path) == ["in.onnx"]


@pytest.mark.parametrize("weights_format", ["raw", "safetensors"])
@pytest.mark.parametrize("align", [1, 4096, 65536])
def test_offsets_are_aligned(out, align, weights_format):
    model = models.every_place(1001)
    convert(model, out, *ALWAYS, "--align", align, "--weights-format", weights_format)
    for name, (_, offset, _) in places(out).items():
        assert offset % max(align, 8 if name == "double_stored" else 2) == 0
    if weights_format == "safetensors":
        assert "plain" in safetensors.numpy.load_file(f"{out}.safetensors")


def test_large_tensors_start_on_a_page_by_default(out):
    convert(models.sum_of_weights(3, 20_001), out, *ALWAYS)
    assert [offset for _, offset, _ in places(out).values()] == [0, 81920, 163840]


@pytest.mark.parametrize("weights_format", ["raw", "safetensors"])
def test_shards_keep_to_their_size(out, weights_format):
    convert(
        models.sum_of_weights(7), out, "--shard-size", 20_000, "--weights-format", weights_format
    )
    shards = [path for path in out.parent.iterdir() if path != out]
    assert len(shards) == 4
    assert all(path.stat().st_size <= 20_000 for path in shards)


def test_a_tensor_over_the_shard_size_gets_a_file_and_a_warning(tmp_path, out):
    source = save(models.sum_of_weights(2), tmp_path / "in.onnx")
    assert "exceed the shard size" in run("convert", source, "-o", out, "--shard-size", 100).stderr
    assert len(listing(out.parent)) == 3


def test_the_data_file_can_be_safetensors(out):
    model = models.every_place(1001)
    odd = ['a "b"\\\n', "__metadata__", "é"]
    model.graph.initializer.extend(models.weight(name, 300) for name in odd)
    packed = helper.make_tensor("packed", TensorProto.INT4, [3001], bytes(1501), raw=True)
    model.graph.initializer.append(packed)
    convert(model, out, "--weights-format", "safetensors")
    stored = safetensors.numpy.load_file(f"{out}.safetensors")
    assert len(stored) == len(places(out))
    assert (stored["packed"].dtype, stored["packed"].shape) == (np.uint8, (1501,))
    for tensor in model.graph.initializer[:7]:
        wanted = numpy_helper.to_array(tensor)
        np.testing.assert_array_equal(stored[tensor.name], wanted, strict=True)


@pytest.mark.parametrize(
    "flags",
    [
        ("--align", "3"),
        ("--shard-size", "0"),
        ("--max-proto-size", "3GiB"),
        ("--metadata", "drop"),
        ("--external-data", "never", "--shard-size", "1MB"),
        ("--external-data", "never", "--weights-format", "safetensors"),
    ],
)
def test_bad_flags_are_usage_errors(tmp_path, out, flags):
    source = save(models.sum_of_weights(), tmp_path / "in.onnx")
    assert flags[-2] in run("convert", source, "-o", out, *flags, status=2).stderr


def test_output_is_the_same_for_any_threads_and_memory(tmp_path):
    source = save(models.add_metadata(models.every_place(70_000), 100), tmp_path / "in.onnx")
    for name, threads, memory in (("a", 1, "1MiB"), ("b", 5, "64MiB")):
        flags = ("--threads", threads, "--max-memory", memory, "--metadata", "split")
        run("convert", source, "-o", tmp_path / name / "m.onnx", "--shard-size", "1MB", *flags)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_saving_over_the_input_through_every_layout(out):
    model = models.add_metadata(models.every_place(2048), 100)
    save(model, out).chmod(0o600)
    split = ("--metadata", "split")
    for flags in (
        ALWAYS,
        ALWAYS + split,
        ("--shard-size", "20KB", *split),
        ("--shard-size", "30KB"),
    ):
        files = report("convert", out, "-o", out, *flags)["files"]
        assert sorted(file["path"] for file in files) == sorted(map(str, out.parent.iterdir()))
        assert {(it.stat().st_mode & 0o777, it.stat().st_nlink) for it in out.parent.iterdir()} == {
            (0o600, 1)
        }
        assert_runs_like(out, model)


def test_a_smaller_save_removes_our_stale_files_and_no_others(tmp_path, out):
    model = models.add_metadata(models.sum_of_weights(), 10)
    convert(model, out, "--shard-size", "9KB", "--metadata", "split")
    others = ["model.onnx.data", "model.onnx.00009-of-00009.data", "model.onnx_data", "notes"]
    for name in others:
        (out.parent / name).write_text("not ours")
    run("convert", tmp_path / "in.onnx", "-o", out)
    assert listing(out.parent) == sorted(["model.onnx", *others])


def test_a_replaced_inputs_data_under_another_name_stays_with_a_warning(out):
    save_external(models.sum_of_weights(), out, "weights.bin")
    assert "no longer needs" in run("convert", out, "-o", out).stderr
    assert listing(out.parent) == ["model.onnx", "weights.bin"]


def test_the_inputs_data_is_kept_when_the_output_wants_its_name(out):
    model = models.sum_of_weights()
    source = save_external(model, out.with_name("renamed.bin"), "model.onnx.data")
    before = contents(out.parent)
    assert (
        "another model needs"
        in run("convert", source, "-o", out, *ALWAYS, "--align", "16KiB").stderr
    )
    assert_runs_like(out, model)
    run("convert", source, "-o", out)
    out.unlink()
    assert contents(out.parent) == before


@pytest.mark.parametrize(
    "name", ["backup.onnx", "model.onnx.bak", "model.bak", ".orig", "MODEL_OLD.ONNX", "old.data"]
)
def test_a_neighbours_data_is_kept_too(out, name):
    old, new = models.sum_of_weights(prefix="old"), models.sum_of_weights(prefix="new")
    backup = out.with_name(name)
    save_external(old, out)
    backup.write_bytes(out.read_bytes())
    for flags in (ALWAYS, ()):
        run("convert", save(new, out.parents[1] / "new.onnx"), "-o", out, *flags)
        assert_runs_like(backup, old)
        assert_runs_like(out, new)


def test_a_copy_of_a_text_model_keeps_its_data(out):
    old, text = models.sum_of_weights(prefix="old"), out.with_suffix(".onnxtxt")
    run("convert", save(old, out.parents[1] / "old.onnx"), "-o", text, *ALWAYS)
    text.with_suffix(".bak").write_bytes(text.read_bytes())
    new = save(models.sum_of_weights(prefix="new"), out.parents[1] / "new.onnx")
    run("convert", new, "-o", text, *ALWAYS)
    run("convert", text.with_suffix(".bak").rename(out.with_name("old.onnxtxt")), "-o", out)
    assert_runs_like(out, old)


def test_a_file_that_only_mentions_the_data_does_not_keep_it(out):
    source = save_external(models.sum_of_weights(), out)
    out.with_name("notes.md").write_text('# ir_version 10, "location": "model.onnx.data"')
    out.with_name("eights.bin").write_bytes(b"\x08" * 100_000)
    run("convert", source, "-o", out)
    assert listing(out.parent) == ["eights.bin", "model.onnx", "notes.md"]


def test_the_text_ending_matches_in_any_case(tmp_path, out):
    model, text = models.sum_of_weights(), tmp_path / "X.ONNXTXT"
    run("convert", save(model, tmp_path / "in.onnx"), "-o", text, "--verify")
    assert text.read_bytes().startswith(b"<")
    run("convert", text, "-o", out)
    assert_runs_like(out, model)


def test_a_binary_model_under_the_text_ending_opens(tmp_path, out):
    model = models.sum_of_weights()
    run("convert", save(model, tmp_path / "X.ONNXTXT"), "-o", out)
    assert_runs_like(out, model)


def test_data_under_a_models_ending_is_no_output(tmp_path, out):
    save_external(models.sum_of_weights(), out, "weights.onnx")
    source = save(models.sum_of_weights(prefix="new"), tmp_path / "in.onnx")
    run("convert", source, "-o", out.with_name("weights.onnx"), status=2)
    assert_runs_like(out, models.sum_of_weights())


def test_outputs_that_cant_be_are_refused(tmp_path):
    source = save_external(models.sum_of_weights(), tmp_path / "in.onnx")
    os.mkfifo(tmp_path / "pipe")
    before = contents(tmp_path)
    for output, status in (("in.onnx.data", 2), ("pipe", 2), (".", 2), ("in.onnx/out.onnx", 4)):
        run("convert", source, "-o", tmp_path / output, status=status)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["é ü.onnx", "a..b.onnx", "no_extension", "n" * 250 + ".onnx"])
def test_any_name_will_do_for_the_output(out, name):
    for _ in range(2):
        convert(models.sum_of_weights(), out.with_name(name), "--shard-size", "20KB")


def test_a_full_disk_leaves_the_old_output_and_no_litter(tmp_path, out):
    convert(models.sum_of_weights(1), out, *ALWAYS)
    source = save(models.sum_of_weights(20), tmp_path / "large.onnx")
    before = contents(tmp_path)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    run("convert", source, "-o", out, *ALWAYS, status=4, preexec_fn=limit)
    assert contents(tmp_path) == before
    assert listing(out.parent) == ["model.onnx", "model.onnx.data"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_leaves_nothing_and_the_next_run_clears_a_kill(tmp_path, out, stop):
    model = models.sum_of_weights(1)
    convert(model, out, *ALWAYS)
    large = models.sum_of_weights(1)
    models.point_at(large.graph.initializer[0], location="holes")
    large.graph.initializer[0].dims[0] = 1 << 28
    source = save(large, tmp_path / "large.onnx")
    with (tmp_path / "holes").open("wb") as holes:
        holes.truncate(1 << 30)
    with subprocess.Popen([command.BINARY, "convert", source, "-o", out]) as process:
        while not list(out.parent.glob(".onnxmill-*/*")) and process.poll() is None:
            time.sleep(0.001)
        process.send_signal(stop)
    assert process.returncode in (-stop, 128 + stop)
    assert_runs_like(out, model)
    if stop == signal.SIGKILL:
        assert len(listing(out.parent)) > 2
        run("convert", out, "-o", out, *ALWAYS)
    assert listing(out.parent) == ["model.onnx", "model.onnx.data"]


def test_saves_that_race_leave_one_whole_model(tmp_path, out):
    candidates = [models.sum_of_weights(i + 1, prefix=f"m{i}_") for i in range(6)]
    processes = [
        subprocess.Popen(
            [
                command.BINARY,
                "convert",
                save(it, tmp_path / f"{i}.onnx"),
                "-o",
                out,
                *ALWAYS,
                "--json",
            ],
            stdout=subprocess.PIPE,
        )
        for i, it in enumerate(candidates)
    ]
    assert all(json.loads(process.communicate()[0])["files"] for process in processes)
    assert_runs_like(out, candidates[len(places(out)) - 1])
    assert listing(out.parent) == ["model.onnx", "model.onnx.data"]


def test_a_sidecar_that_was_ignored_survives_a_save_in_place(out):
    convert(models.add_metadata(models.sum_of_weights(), 10), out, "--metadata", "split")
    sidecar = out.with_name("model.onnx.meta")
    before = sidecar.read_bytes()
    edited = onnx.load(out)
    edited.graph.node[0].name = "edited"
    onnx.save(edited, out)
    assert "sidecar" in run("convert", out, "-o", out).stderr
    assert sidecar.read_bytes() == before


@pytest.mark.parametrize(
    ("output", "flags", "victim"),
    [
        ("model", ("--weights-format", "safetensors"), "model.safetensors"),
        ("model.onnx", ("--metadata", "split"), "model.onnx.meta"),
    ],
)
def test_another_programs_file_is_not_replaced(tmp_path, output, flags, victim):
    source = save(models.add_metadata(models.sum_of_weights(), 10), tmp_path / "in.onnx")
    (tmp_path / victim).write_text("not ours")
    assert "not ours" in run("convert", source, "-o", tmp_path / output, *flags, status=4).stderr
    assert (tmp_path / victim).read_text() == "not ours"


@pytest.mark.parametrize("output", ["weights.bin", "model.ort", "model.json", "MODEL.ORT"])
def test_a_neighbours_data_and_other_formats_are_no_outputs(tmp_path, out, output):
    save_external(models.sum_of_weights(), out, "weights.bin")
    before = contents(out.parent)
    source = save(models.sum_of_weights(), tmp_path / "in.onnx")
    run("convert", source, "-o", out.with_name(output), status=2)
    assert contents(out.parent) == before


def test_shared_saves_that_race_never_swap_weights(tmp_path):
    sums = {name: models.sum_of_weights(prefix=name) for name in "ab"}
    sources = [save(model, tmp_path / f"{name}.onnx") for name, model in sums.items()]
    for attempt in range(5):
        folder = tmp_path / str(attempt)
        commands = [
            [command.BINARY, "convert", it, "-o", folder, "--share-weights"] for it in sources
        ]
        saves = [subprocess.Popen(it, stdout=subprocess.DEVNULL) for it in commands]
        saved = [name for name, process in zip(sums, saves, strict=True) if process.wait() == 0]
        assert saved
        for name in saved:
            assert_runs_like(folder / f"{name}.onnx", sums[name])
