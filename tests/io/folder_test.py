"""Folders of models, and --share-weights."""

import json

import pytest

from tests.io import models
from tests.io.models import assert_runs_like, contents, listing, save, save_external
from tests.support.command import full_disk, report, run

ENCODER = models.sum_of_weights(2, prefix="encoder")
DECODER = models.sum_of_weights(3)
CACHED = models.sum_of_weights(4)
OTHERS = {"config.json": b"{}", ".gitattributes": b"", "tokenizer/vocab.txt": b"word\n" * 50_000}


@pytest.fixture
def export(tmp_path):
    top = tmp_path / "export"
    save(ENCODER, top / "encoder.onnx")
    save_external(DECODER, top / "onnx" / "decoder.onnx", "decoder.onnx_data")
    for name, data in (OTHERS | {".git/HEAD": b"main"}).items():
        (top / name).parent.mkdir(exist_ok=True)
        (top / name).write_bytes(data)
    return top


@pytest.mark.parametrize("job", ["convert", "optimize"])
def test_every_model_is_processed_and_the_rest_is_copied(tmp_path, export, job):
    out = tmp_path / "out"
    planned = report(job, export, "-o", out, "--dry-run")
    assert not out.exists()
    done = report(job, export, "-o", out)
    assert (done["files"], done["copied"]) == (planned["files"], planned["copied"])
    assert_runs_like(out / "encoder.onnx", ENCODER)
    assert_runs_like(out / "onnx" / "decoder.onnx", DECODER)
    assert {name: data for name, data in contents(out).items() if ".onnx" not in name} == OTHERS
    assert listing(out / "onnx") == ["decoder.onnx"]


def test_the_output_may_be_the_input_or_inside_it(export):
    for _ in range(2):
        run("convert", export, "-o", export / "small")
    assert not (export / "small" / "small").exists()
    run("convert", export, "-o", export, "--external-data", "always")
    assert_runs_like(export / "encoder.onnx", ENCODER)
    assert (export / "encoder.onnx.data").exists()
    assert (export / "config.json").read_bytes() == b"{}"


def test_models_in_a_subfolder_are_not_overwritten(export):
    save(CACHED, export / "sub" / "encoder.onnx")
    before = contents(export)
    assert "sub/encoder.onnx" in run("convert", export, "-o", export / "sub", status=2).stderr
    assert contents(export) == before


def test_a_rerun_into_a_subfolder_says_what_it_replaces(export):
    assert not run("convert", export, "-o", export / "sub").stderr
    assert "earlier run" in run("convert", export, "-o", export / "sub").stderr


def test_endings_match_in_any_case(tmp_path):
    save_external(DECODER, tmp_path / "in" / "B.ONNX", "weights")
    for _ in range(2):
        run("convert", tmp_path / "in", "-o", tmp_path / "out", "--weights-format", "safetensors")
    assert listing(tmp_path / "out") == ["B.ONNX", "B.ONNX.safetensors"]
    assert_runs_like(tmp_path / "out" / "B.ONNX", DECODER)


def test_a_copy_is_carried_along_only_with_its_own_data(tmp_path):
    top, out = tmp_path / "in", tmp_path / "out"
    save_external(DECODER, top / "model.onnx")
    (top / "model.bak").write_bytes((top / "model.onnx").read_bytes())
    save_external(CACHED, top / "older.bak", "older.weights")
    for _ in range(2):
        result = run("convert", top, "-o", out, "--external-data", "always", "--align", "16KiB")
        assert "model.bak' is not copied" in result.stderr
    assert listing(out) == ["model.onnx", "model.onnx.data", "older.bak", "older.weights"]
    assert_runs_like(out / "older.bak", CACHED)


def test_copies_in_the_output_keep_their_weights(tmp_path):
    top, out = tmp_path / "in", tmp_path / "out"
    for name in "abc":
        save_external(CACHED, out / f"{name}.onnx")
        save(ENCODER, top / f"{name}.onnx")
    for name in "ac":
        (out / f"{name}.orig").write_bytes((out / f"{name}.onnx").read_bytes())
    run("convert", top, "-o", out, "--external-data", "always")
    data = [name for name in listing(out) if name.endswith(".data")]
    assert data == ["a.onnx.2.data", "a.onnx.data", "b.onnx.data", "c.onnx.2.data", "c.onnx.data"]
    for name in "ac":
        assert_runs_like(out / f"{name}.orig", CACHED)
        assert_runs_like(out / f"{name}.onnx", ENCODER)


def test_a_job_that_stops_midway_reports_what_it_finished(tmp_path):
    top, out = tmp_path / "in", tmp_path / "out"
    for name, model in {"a": ENCODER, "b": CACHED, "c": ENCODER}.items():
        save(model, top / f"{name}.onnx")
    flags = ["--json", "--report", tmp_path / "r.json"]
    result = run("convert", top, "-o", out, *flags, status=4, **full_disk(20_000))
    printed = json.loads(result.stdout)
    for finished in (printed["models"], json.loads((tmp_path / "r.json").read_text())):
        assert [it["output"] for it in finished] == [str(out / "a.onnx")]
    (failure,) = printed["failures"]
    assert "b.onnx" in failure
    assert listing(out) == ["a.onnx"]


def test_an_output_that_overlaps_the_input_is_refused(export):
    save(CACHED, export / "export" / "encoder.onnx")
    run("convert", export, "-o", export.parent, status=2)
    assert_runs_like(export / "encoder.onnx", ENCODER)


def test_a_cache_snapshot_becomes_regular_files(tmp_path, export):
    snapshot, blobs = tmp_path / "hub" / "snapshots" / "0123", tmp_path / "hub" / "blobs"
    blobs.mkdir(parents=True)
    for index, (name, data) in enumerate(contents(export).items()):
        (blobs / str(index)).write_bytes(data)
        (snapshot / name).parent.mkdir(parents=True, exist_ok=True)
        (snapshot / name).symlink_to(blobs / str(index))
    (snapshot / "elsewhere").symlink_to(export / "config.json")
    assert "elsewhere' is not copied" in run("convert", snapshot, "-o", tmp_path / "out").stderr
    assert sorted(contents(tmp_path / "out")) == sorted(
        [*OTHERS, "encoder.onnx", "onnx/decoder.onnx"]
    )
    assert not any(path.is_symlink() for path in (tmp_path / "out").rglob("*"))


def test_a_stray_data_file_does_not_replace_the_outputs(tmp_path, export):
    (export / "encoder.onnx.data").write_bytes(b"left over")
    run("convert", export, "-o", tmp_path / "out", "--external-data", "always")
    assert_runs_like(tmp_path / "out" / "encoder.onnx", ENCODER)


def test_a_bad_model_fails_the_run_but_not_the_others(tmp_path, export):
    (export / "broken.onnx").write_bytes(b"")
    result = run("convert", export, "-o", tmp_path / "out", "--json", status=3)
    assert "broken.onnx: it is empty" in result.stderr
    assert len(json.loads(result.stdout)["failures"]) == 1
    assert_runs_like(tmp_path / "out" / "encoder.onnx", ENCODER)


def test_wrong_uses(tmp_path, export):
    model = export / "encoder.onnx"
    run("convert", export / "tokenizer", "-o", tmp_path / "out", status=3)
    for name in ("out.onnx", "OUT.ONNX", "out.onnxtxt"):
        run("convert", export, "-o", tmp_path / name, status=2)
    run("convert", model, model, "-o", tmp_path / "out", status=2)
    run("convert", model, model, "-o", tmp_path / "out", "--share-weights", status=2)
    assert [path.name for path in tmp_path.iterdir()] == ["export"]


def three_models(folder):
    renamed = models.model_of(2048, ["other"], initializers=[DECODER.graph.initializer[0]])
    renamed.graph.initializer[0].name = "other"
    named = {"encoder.onnx": renamed, "decoder.onnx": DECODER, "cached.onnx": CACHED}
    return named, [save_external(model, folder / name) for name, model in named.items()]


@pytest.mark.parametrize("in_place", [False, True])
def test_models_share_one_deduplicated_data_file(tmp_path, in_place):
    named, sources = three_models(tmp_path / "in")
    out = tmp_path / ("in" if in_place else "out")
    for _ in range(2):
        run("convert", *sources, "-o", out, "--share-weights")
        assert listing(out) == sorted([*named, "shared.data"])
        assert (out / "shared.data").stat().st_size == 4 * 8192
        for name, model in named.items():
            assert_runs_like(out / name, model)


def test_shared_data_outlives_a_save_of_some_of_its_models(tmp_path):
    named, _ = three_models(tmp_path)
    run("convert", tmp_path, "-o", tmp_path, "--share-weights")
    run("convert", tmp_path / "encoder.onnx", "-o", tmp_path, "--share-weights")
    run("convert", tmp_path / "decoder.onnx", "-o", tmp_path / "decoder.onnx")
    for name, model in named.items():
        assert_runs_like(tmp_path / name, model)


def test_a_report_file_covers_every_model(tmp_path, export):
    run("convert", export, "-o", tmp_path / "out", "--report", tmp_path / "report.md")
    text = (tmp_path / "report.md").read_text()
    assert "encoder.onnx" in text
    assert "decoder.onnx" in text
