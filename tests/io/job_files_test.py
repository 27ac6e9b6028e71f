"""No output replaces another file of its job, and no result is lost to a report."""

import copy
import json

import numpy as np
import pytest

from tests.io import models
from tests.io.models import assert_runs_like, contents, listing, save, save_external
from tests.support.command import full_disk, run

MODEL = models.sum_of_weights(1, count=4)


@pytest.fixture(autouse=True)
def top(tmp_path, monkeypatch):
    """The working folder, in which many files have the ending of a report."""
    monkeypatch.chdir(tmp_path)
    save_external(MODEL, tmp_path / "in/m.onnx", "weights.json")
    save(MODEL, tmp_path / "plain.onnx")
    save(MODEL, tmp_path / "model.md")
    save(MODEL, tmp_path / "plain.onnx.repro/before.onnx")
    (tmp_path / "in/config.json").write_text("{}")
    (tmp_path / "samples").mkdir()
    np.savez(tmp_path / "samples/0.npz", x=np.ones(4, np.float32))
    (tmp_path / "sample.json").symlink_to("samples/0.npz")
    (tmp_path / "m.json").write_text('{"models": ["in/m.onnx"], "options": {"data": "samples"}}')
    (tmp_path / "b.json").write_text('{"models": {}}')
    (tmp_path / "link.json").symlink_to("m.json")
    (tmp_path / "hard.json").hardlink_to(tmp_path / "m.json")
    (tmp_path / "alias").symlink_to("in")
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "zoo m.json --report m.json",
        "zoo m.json --report ./new/../m.json",
        "zoo m.json --report link.json",
        "zoo link.json --report m.json",
        "zoo m.json --report hard.json",
        "zoo m.json --report alias/weights.json",
        "zoo m.json --report sample.json",
        "zoo m.json --baseline b.json --report b.json",
        "zoo m.json --baseline in/new.json --update-baseline --report alias/new.json",
        "zoo --merge b.json --report b.json",
        "verify plain.onnx model.md --report model.md",
        "verify in/m.onnx plain.onnx --report in/weights.json",
        "convert model.md -o out.onnx --report model.md",
        "convert in/m.onnx -o out.onnx --report in/weights.json",
        "convert plain.onnx -o out.md --report out.md",
        "convert plain.onnx -o out.onnx --report out.onnx/r.json",
        "convert plain.onnx -o r.json/out.onnx --report r.json",
        "optimize plain.onnx -o samples/0.npz --verify --data samples",
        "optimize plain.onnx -o samples/0.npz --calibration samples/0.npz",
        "optimize plain.onnx.repro/before.onnx -o plain.onnx --verify",
        "convert plain.onnx -o dumps/000-input.onnxtxt --dump-dir dumps",
        "convert in -o out --report in/config.json",
        "convert in -o in --report in/config.json",
        "convert in -o out --report out/config.json",
        "convert in -o out --report in/weights.json",
        "convert in/m.onnx plain.onnx -o out --share-weights --report in/weights.json",
    ],
)
def test_a_clash_is_refused_before_any_work(top, command):
    before = listing(top), contents(top)
    result = run(*command.split(), status=2)
    assert "ould replace" in result.stderr
    assert (listing(top), contents(top)) == before


def test_a_dump_does_not_replace_the_input(top):
    run("convert", "plain.onnx", "-o", "dumps/000-input.onnxtxt")
    command = ["convert", "dumps/000-input.onnxtxt", "-o", "out.onnx", "--dump-dir", "dumps"]
    run(*command, status=2)
    run(*command, "--dump-prefix", "again-")
    assert_runs_like(top / "out.onnx", MODEL)


def test_an_output_does_not_replace_another_input_behind_a_link(top):
    other = save(models.sum_of_weights(2), top / "out/m.onnx").read_bytes()
    (top / "in/z.onnx").symlink_to(top / "out/m.onnx")
    run("convert", "in", "-o", "out", status=2)
    assert (top / "out/m.onnx").read_bytes() == other


@pytest.mark.parametrize(
    "command",
    [
        "convert plain.onnx -o plain.onnx --report r.json --report r.json",
        "optimize plain.onnx -o samples/out.onnx --verify --data samples --report samples/r.json",
        "convert in -o out --report out/r.json",
        "convert in -o in --report in/r.json",
        "zoo in --baseline in/b.json --update-baseline --report in/r.json",
    ],
)
def test_near_misses_run_again_and_again(top, command):
    for _ in range(2):
        run(*command.split())
    assert json.loads((top / command.split()[-1]).read_text())


@pytest.mark.parametrize("ending", ["json", "md", "html", "xml"])
def test_an_old_report_in_the_input_folder_is_replaced_and_not_copied(top, ending):
    for _ in range(2):
        run("convert", "in", "-o", "out", "--report", f"in/r.{ending}")
    assert listing(top / "out") == ["config.json", "m.onnx"]


JOBS = [
    "optimize plain.onnx -o out.onnx",
    "convert in -o out",
    "verify plain.onnx plain.onnx",
    "zoo m.json",
]


@pytest.mark.parametrize("command", JOBS)
@pytest.mark.parametrize(
    "path", ["folder.json", "b.json/r.json", "n" * 300 + ".json"], ids=["folder", "file", "long"]
)
def test_an_unwritable_report_is_found_first(top, command, path):
    (top / "folder.json").mkdir()
    before = listing(top), contents(top)
    result = run(*command.split(), "--report", "new/fine.json", "--report", path, status=4)
    assert f"--report: can't write '{path}'" in result.stderr
    assert (listing(top), contents(top)) == before


def test_an_unwritable_baseline_is_found_first():
    result = run("zoo", "m.json", "--baseline", "b.json/b", "--update-baseline", status=4)
    assert "--baseline: can't write" in result.stderr


@pytest.mark.parametrize("command", JOBS)
def test_results_are_printed_though_the_disk_fills_under_the_report(top, command):
    limit = 250
    if command.startswith("verify"):
        # The limit on a file's size also holds for the worker's program, though that is in memory.
        limit = 8 << 20
        model = copy.deepcopy(MODEL)
        model.graph.output[0].name = model.graph.node[-1].output[0] = "y" * limit
        save(model, top / "plain.onnx")
    expected = json.loads(run(*command.split(), "--json").stdout)
    result = run(*command.split(), "--json", "--report", "r.json", status=4, **full_disk(limit))
    assert "r.json" in result.stderr
    assert json.loads(result.stdout).keys() == expected.keys()
    assert not (top / "r.json").exists()
