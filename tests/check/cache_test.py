import json
import shutil
import signal
import subprocess

import numpy as np
import onnx
import pytest

from tests.check.texts import ENDLESS, NEGATE, write
from tests.support.command import BINARY, TESTDATA, report, run


@pytest.fixture
def model(tmp_path):
    """With its weights in a data file."""
    path = tmp_path / "zoo/m.onnx"
    path.parent.mkdir()
    whole = onnx.load(TESTDATA / "exports/tiny_resnet.onnx")
    onnx.save(whole, path, save_as_external_data=True, location="m.data")
    return path


def flip_a_bit(path):
    whole = path.read_bytes()
    path.write_bytes(bytes([whole[0] ^ 1]) + whole[1:])


def test_zoo_skips_only_what_is_unchanged(model, tmp_path):
    def row(*options, folder=model.parent):
        return report("zoo", folder, "--cache-dir", tmp_path / "cache", *options)["models"][0]

    first = row()
    assert not first["cached"]
    assert row("--jobs", 2, "--threads", 1) == {**first, "cached": True}
    assert row(folder=shutil.copytree(model.parent, tmp_path / "moved"))["cached"]
    assert not row("--seed", 1)["cached"]
    flip_a_bit(model.parent / "m.data")
    assert not row()["cached"]
    for entry in (tmp_path / "cache").iterdir():
        entry.write_text("{")
    assert not row()["cached"]
    assert row()["cached"]


def test_samples_and_variables_count_as_options(tmp_path):
    model = write(tmp_path / "m.onnxtxt", NEGATE)
    options = [
        "zoo",
        model,
        "--cache-dir",
        tmp_path / "cache",
        "--data",
        tmp_path / "x.npz",
        "--json",
    ]

    def is_cached(value, **variables):
        if value is not None:
            np.savez(tmp_path / "x.npz", x=np.full((1, 4), value))
        return json.loads(run(*options, env=variables).stdout)["models"][0]["cached"]

    assert [is_cached(1), is_cached(None), is_cached(2)] == [False, True, False]
    assert not is_cached(None, ONNXMILL_SKIP="identities")


def test_a_timeout_is_tried_again_under_another_limit(tmp_path):
    model = write(tmp_path / "m.onnxtxt", ENDLESS)

    def is_cached(limit):
        result = run(
            "zoo", model, "--cache-dir", tmp_path / "c", "--timeout", limit, "--json", status=1
        )
        return json.loads(result.stdout)["models"][0]["cached"]

    # The first run has to get as far as hashing the model.
    limit = next(
        limit for limit in (0.3, 3, 30) if not is_cached(limit) and (tmp_path / "c").exists()
    )
    result = [is_cached(limit), is_cached(limit + 0.1)]
    assert result == [True, False]


def test_an_interrupted_run_resumes(tmp_path):
    write(tmp_path / "zoo/a.onnxtxt", NEGATE)
    write(tmp_path / "zoo/b.onnxtxt", ENDLESS)
    (tmp_path / "temp").mkdir()
    options = [
        "zoo",
        tmp_path / "zoo",
        "--cache-dir",
        tmp_path / "cache",
        "--temp-dir",
        tmp_path / "temp",
    ]
    command = [BINARY, *options, "--log-level", "info"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        assert any("a.onnxtxt: ok" in line for line in process.stderr)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 128 + signal.SIGTERM
        assert "a.onnxtxt" in process.stdout.read()
    assert list((tmp_path / "temp").iterdir()) == []
    write(tmp_path / "zoo/b.onnxtxt", NEGATE)
    assert [row["cached"] for row in report(*options)["models"]] == [True, False]


def test_optimize_skips_while_its_output_is_intact(model, tmp_path):
    output = tmp_path / "out.onnx"

    def optimize():
        options = ["--verify", "--external-data", "always", "--cache-dir", tmp_path / "cache"]
        result = report("optimize", model, "-o", output, *options)
        return {**result, "seconds": 0, "peak_memory_bytes": 0}

    first = optimize()
    written = output.stat().st_mtime_ns
    assert optimize() == {**first, "cached": True}
    assert output.stat().st_mtime_ns == written
    flip_a_bit(tmp_path / "out.onnx.data")
    assert not optimize()["cached"]
    output.unlink()
    assert not optimize()["cached"]
    flip_a_bit(model.parent / "m.data")
    assert not optimize()["cached"]
