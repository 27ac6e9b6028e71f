"""The way back: `convert --checkpoint` and `inspect`."""

import shutil

import numpy as np
import onnx
import pytest

from tests.support import command
from tests.training import support

FORMATS = command.TESTDATA / "formats"


def blank(folder, text=support.MLP):
    proto = support.model(text)
    for tensor in proto.graph.initializer:
        tensor.raw_data = bytes(len(tensor.raw_data))
    onnx.save(proto, folder / "blank.onnx")
    return folder / "blank.onnx"


def restore(folder, checkpoint, text=support.MLP, status=0):
    arguments = [blank(folder, text), "--checkpoint", checkpoint, "-o", folder / "back.onnx"]
    return command.run("convert", *arguments, status=status)


@pytest.mark.parametrize(
    "name", ["checkpoint_version_2", "external_checkpoint_version_2", "auto", "always"]
)
def test_the_weights_come_back(name, tmp_path):
    proto, checkpoint = support.model(support.MLP), FORMATS / name
    if "version" not in name:
        support.generate(proto, tmp_path, "--frozen", "b1", "--external-data", name)
        checkpoint = tmp_path / "out/checkpoint"
    restore(tmp_path, checkpoint)
    np.testing.assert_equal(
        support.weights(onnx.load(tmp_path / "back.onnx")), support.weights(proto)
    )
    found = command.report("inspect", checkpoint)
    assert [it["name"] for it in found["trained"]] == ["w1", "w2", "b2"]
    assert found["frozen"] == [{"name": "b1", "type": "float", "shape": [8], "bytes": 32}]
    assert "3 trained and 1 frozen" in command.run("inspect", checkpoint).stdout


def kept_files(folder):
    return {it.name: it.read_bytes() for it in (folder / "out").glob("*.old-*")}


@pytest.mark.parametrize("old_layout", ["auto", "always"])
@pytest.mark.parametrize("layout", ["auto", "always"])
def test_a_rerun_keeps_a_trained_checkpoint(old_layout, layout, tmp_path):
    proto, trained = support.model(support.MLP), support.model(support.MLP)
    values = support.weights(trained)["w2"].copy()
    values.flat[-1] += 1
    next(it for it in trained.graph.initializer if it.name == "w2").raw_data = values.tobytes()
    support.generate(trained, tmp_path, "--external-data", old_layout)
    flags = ["--external-data", layout]
    assert "would be kept" in support.generate(proto, tmp_path, *flags, "--dry-run").stderr
    assert not kept_files(tmp_path)
    assert "checkpoint.old-1'" in support.generate(proto, tmp_path, *flags).stderr
    assert "kept" not in support.generate(proto, tmp_path, *flags).stderr
    assert "checkpoint.old-2'" in support.generate(trained, tmp_path, *flags).stderr
    for name, model in {".old-1": trained, ".old-2": proto, "": trained}.items():
        restore(tmp_path, tmp_path / f"out/checkpoint{name}")
        np.testing.assert_equal(
            support.weights(onnx.load(tmp_path / "back.onnx")), support.weights(model)
        )


def test_a_rerun_keeps_what_it_cant_read(tmp_path):
    (tmp_path / "out").mkdir()
    for name in ("checkpoint", "checkpoint.data", "nominal_checkpoint"):
        (tmp_path / "out" / name).write_text(name)
    for _ in range(2):
        support.generate(support.model(support.MLP), tmp_path, "--nominal-checkpoint")
    assert kept_files(tmp_path) == {
        "checkpoint.old-1": b"checkpoint",
        "checkpoint.old-1.data": b"checkpoint.data",
        "nominal_checkpoint.old-1": b"nominal_checkpoint",
    }


def test_what_does_not_belong_together_is_refused(tmp_path):
    support.generate(support.model(support.MLP), tmp_path, "--nominal-checkpoint")
    checkpoint = tmp_path / "out/checkpoint"
    assert (
        "no such weight" in restore(tmp_path, checkpoint, support.MLP.replace("w2", "v"), 3).stderr
    )
    assert "float[4,9]" in restore(tmp_path, checkpoint, support.MLP.replace("8", "9"), 3).stderr
    assert "nominal" in restore(tmp_path, tmp_path / "out/nominal_checkpoint", status=3).stderr
    assert "not a checkpoint" in restore(tmp_path, tmp_path / "in.onnx", status=3).stderr
    assert (
        "--checkpoint"
        in command.run("convert", checkpoint, "-o", tmp_path / "x.onnx", status=3).stderr
    )
    command.run("convert", blank(tmp_path), "--checkpoint", checkpoint, "-o", checkpoint, status=2)
    assert not (tmp_path / "back.onnx").exists()


def test_short_or_missing_data(tmp_path):
    shutil.copyfile(FORMATS / "external_checkpoint_version_2", tmp_path / "c")
    assert "c.data" in restore(tmp_path, tmp_path / "c", status=3).stderr
    (tmp_path / "c.data").write_bytes(
        (FORMATS / "external_checkpoint_version_2.data").read_bytes()[:-1]
    )
    assert "past the end" in restore(tmp_path, tmp_path / "c", status=3).stderr


def test_damage_gives_an_error_and_never_a_crash(tmp_path):
    whole, rng = (FORMATS / "checkpoint_version_2").read_bytes(), np.random.default_rng(0)
    for length in range(8, len(whole), 23):
        (tmp_path / "c").write_bytes(whole[:length])
        assert "damaged" in command.run("inspect", tmp_path / "c", status=3).stderr
    statuses = set()
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[rng.integers(8, 350)] = rng.integers(256)
        (tmp_path / "c").write_bytes(damaged)
        statuses.add(command.run("inspect", tmp_path / "c", status=None).returncode)
    assert statuses == {0, 3}
