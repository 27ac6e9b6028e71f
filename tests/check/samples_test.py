"""The files behind --data and --calibration."""

import json

import numpy as np
import pytest
from onnx import numpy_helper

from tests.check.texts import write
from tests.support.command import run

X = np.arange(6).reshape(2, 3)
# The error between these two is the sum of x's first row.
SUM = """g (float[2, 3] x, int32 n) => (float[1] y) <float[6] w = {%d, %d, %d, 0, 0, 0},
    int64[2] flat = {1, 6}> { r = Reshape(x, flat)  y = MatMul(r, w) }"""


@pytest.fixture
def verify(tmp_path):
    models = [write(tmp_path / f"{w}.onnxtxt", SUM % (w, w, w)) for w in (0, 1)]
    (tmp_path / "data").mkdir()
    return lambda status: run(
        "verify", *models, "--data", tmp_path / "data", "--json", status=status
    )


def error_of(result):
    return json.loads(result.stdout)["outputs"][0]["absolute_error"]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    "x", [X.astype("f4"), X.astype("f8"), X.astype("f2"), np.asfortranarray(X)]
)
def test_npz(verify, tmp_path, save, x):
    save(tmp_path / "data/a.npz", n=1, x=x, label=[7])
    assert error_of(verify(1)) == 3


def test_arrays_without_names_go_by_position(verify, tmp_path):
    np.savez(tmp_path / "data/a.npz", X, 1)
    assert error_of(verify(1)) == 3


@pytest.mark.parametrize("names", [("x", "n"), ("", "")])
def test_data_set_folders_in_numeric_order(verify, tmp_path, names):
    for number in (10, 2):
        folder = tmp_path / f"data/test_data_set_{number}"
        folder.mkdir()
        for index, array in enumerate([X.astype("f4") * number, np.array(1, "i4")]):
            proto = numpy_helper.from_array(array, names[index])
            (folder / f"input_{index}.pb").write_bytes(proto.SerializeToString())
    result = verify(1)
    assert error_of(result) == 30
    assert [it.rsplit("_")[-1] for it in json.loads(result.stdout)["samples"]] == ["2", "10"]


@pytest.mark.parametrize(
    ("arrays", "complaint"),
    [
        ({"x": X}, "nothing for the input 'n', only for: x"),
        ({"x": X, "n": 0.5}, "input 'n': its values don't fit int32"),
        ({"x": X.T, "n": 1}, "invalid dimensions"),
        ({"x": X.astype(">f4"), "n": 1}, "its dtype is '>f4'"),
    ],
)
def test_unsuitable_arrays(verify, tmp_path, arrays, complaint):
    np.savez(tmp_path / "data/a.npz", **arrays)
    message = verify(3).stderr
    assert complaint in message
    assert "a.npz" in message


def test_an_empty_folder(verify):
    assert "holds no samples" in verify(3).stderr


def test_a_damaged_file_is_refused_or_read_right(verify, tmp_path):
    path = tmp_path / "data/a.npz"
    np.savez_compressed(path, x=X, n=1)
    whole = path.read_bytes()
    for at in np.random.default_rng(0).integers(0, len(whole), 12):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            result = verify(None)
            assert result.returncode == 3 or (result.returncode, error_of(result)) == (1, 3)
