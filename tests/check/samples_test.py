"""The files behind --data and --calibration, and made-up values."""

import json
import zipfile

import numpy as np
import pytest
from onnx import numpy_helper

from tests.check.texts import NEGATE, write
from tests.support.command import report, run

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
    "x", [*map(X.astype, ["f4", "f8", "f2", ">f4", ">f2", ">i8", ">u2"]), np.asfortranarray(X)]
)
def test_npz(verify, tmp_path, save, x):
    save(tmp_path / "data/a.npz", n=1, x=x, label=[7])
    assert error_of(verify(1)) == 3


def test_arrays_without_names_go_by_position(verify, tmp_path):
    np.savez(tmp_path / "data/a.npz", X, 1)
    assert error_of(verify(1)) == 3


@pytest.mark.parametrize("inputs", [{"x": X, "n": 1}, {"arr_0": X, "arr_1": 1, "arr_2": 9}])
def test_unused_arrays_are_not_read(verify, tmp_path, inputs):
    path = tmp_path / "data/a.npz"
    unused = {"path": "a.jpg", "objects": {"a": None}, "day": np.datetime64("2020-01-01")}
    np.savez(path, **unused, **inputs)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("notes.txt", "no array")
        archive.writestr("damaged.npy", "some bytes")
    path.write_bytes(path.read_bytes().replace(b"some bytes", b"not these!"))
    assert error_of(verify(1)) == 3


def test_a_large_unused_array_takes_no_memory(tmp_path):
    np.savez(tmp_path / "a.npz", image=np.zeros(256 << 20, "u1"), x=np.ones((1, 4)))
    model = write(tmp_path / "m.onnxtxt", NEGATE)
    job = ["convert", model, "-o", tmp_path / "m.onnx", "--verify", "--data"]
    np.savez(tmp_path / "b.npz", x=np.ones((1, 4)))
    large, small = (report(*job, tmp_path / it)["peak_memory_bytes"] for it in ("a.npz", "b.npz"))
    (tmp_path / "a.npz").unlink()
    assert large < small + (64 << 20)


TEXTS = np.array([["a", "", "größe"], ["重み", "\U0001f600 x", "ab"]])


@pytest.mark.parametrize(
    "x", [TEXTS, TEXTS.astype(">U9"), np.asfortranarray(TEXTS), np.char.encode(TEXTS)]
)
def test_text(tmp_path, x):
    listed = ", ".join(f'"{it}"' for it in TEXTS.flat)
    equal = "g (string[2, 3] x) => (bool[2, 3] y) <string[2, 3] w = {%s}> { y = Equal(x, %s) }"
    models = [write(tmp_path / f"{it}.onnxtxt", equal % (listed, it), opset=19) for it in "wx"]
    np.savez(tmp_path / "a.npz", x=x)
    run("verify", *models, "--data", tmp_path / "a.npz")
    np.savez(tmp_path / "a.npz", x=x[::-1])
    run("verify", *models, "--data", tmp_path / "a.npz", status=1)


def save_npy(path, array):
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        np.save(file, array)


def test_each_npy_file_is_a_sample_for_one_input(tmp_path):
    models = [
        write(tmp_path / f"{it}.onnxtxt", NEGATE.replace("Neg", it)) for it in ("Neg", "Relu")
    ]
    save_npy(tmp_path / "data/10.npy", np.full((1, 4), 2))
    save_npy(tmp_path / "data/2.NPY", np.full((1, 4), 5, ">f4"))
    for data, samples, error in [
        ("data", ["data/2.NPY", "data/10.npy"], 10),
        ("data/10.npy", ["data/10.npy"], 4),
    ]:
        result = run("verify", *models, "--data", data, "--json", status=1, cwd=tmp_path)
        assert (json.loads(result.stdout)["samples"], error_of(result)) == (samples, error)

    whole = (tmp_path / "data/10.npy").read_bytes()
    for damaged in (b"", whole[:9], whole[:40], whole[:-1], whole + bytes(8), b"x" + whole):
        (tmp_path / "data/10.npy").write_bytes(damaged)
        assert "10.npy: it" in run("verify", *models, "--data", tmp_path / "data", status=3).stderr


def test_npy_files_for_several_inputs(verify, tmp_path):
    save_npy(tmp_path / "data/x.npy", X)
    assert "the model has 2 inputs; use numpy.savez" in verify(3).stderr
    for name, array in {"x.npy": X, "n.Npy": 1, "label.npy": None}.items():
        save_npy(tmp_path / "data/test_data_set_0" / name, array)
    assert error_of(verify(1)) == 3
    models = [tmp_path / "0.onnxtxt", tmp_path / "1.onnxtxt"]
    one = f"{tmp_path}/data/test_data_set_0/"
    assert error_of(run("verify", *models, "--data", one, "--json", status=1)) == 3


def test_endings_match_in_any_case(verify, tmp_path):
    with (tmp_path / "data/A.NPZ").open("wb") as file:
        np.savez(file, x=X, n=1)
    assert error_of(verify(1)) == 3
    for index, array in enumerate([X * 2, np.array(1)]):
        proto = numpy_helper.from_array(array)
        (tmp_path / f"data/input_{index}.PB").write_bytes(proto.SerializeToString())
    assert error_of(verify(1)) == 6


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
        ({"x": X, "m": 1}, "nothing for the input 'n', only for: m, x"),
        ({"x": X.astype("c8"), "n": 1}, "array 'x': its dtype is '<c8'"),
        ({"x": X.astype(object), "n": 1}, "it holds Python objects"),
        ({"x": X.astype(str), "n": 1}, "it holds string, not float"),
        ({"x": np.zeros(2, "f,f"), "n": 1}, "not a plain array"),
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


@pytest.mark.parametrize(
    "quotient", ["q = Reciprocal(speed)", "s = Identity(speed)  q = Div(one, s)"]
)
def test_a_single_divisor_stays_away_from_zero(tmp_path, quotient):
    """The error between the two is the largest quotient."""
    graph = (
        "g (float[1] speed) => (float[1] y) <float one = {1}, float k = {%d}> { %s  y = Mul(q, k) }"
    )
    models = [write(tmp_path / f"{k}.onnxtxt", graph % (k, quotient)) for k in (1, 2)]
    assert 0.5 < error_of(run("verify", *models, "--json", status=1)) < 1
