"""The examples of passes that users write."""

import subprocess
import sys

import onnx
import pytest

from tests.support import cases, command, judge

EXAMPLES = command.ROOT / "examples"
SHUFFLE = """<ir_version: 8, opset_import: ["" : 18]>
g (float[N,8,3,5] x) =>
  (float[N,2,6,10] y, float[N,2,10,6] other_shape, float[N,2,6,10] other_order)
<int64[6] apart = {0, 2, 2, 2, 3, 5}, int64[4] joined = {0, 2, 6, 10},
 int64[4] turned = {0, 2, 10, 6}> {
  parts = Reshape (x, apart)
  t = Transpose<perm=[0, 1, 4, 2, 5, 3]> (parts)
  y = Reshape (t, joined)
  other_shape = Reshape (t, turned)
  u = Transpose<perm=[0, 1, 4, 3, 5, 2]> (parts)
  other_order = Reshape (u, joined)
}"""


def shuffle(language, is_planted, folder):
    (folder / "in.onnxtxt").write_text(SHUFFLE)
    if language == "python":
        source = (EXAMPLES / "pixel_shuffle.py").read_text()
        program = [sys.executable, "-c", source.replace("CRD", "DCR") if is_planted else source]
    else:
        planted = command.ROOT / "tests/examples/pixel_shuffle_with_a_fault"
        program = [planted if is_planted else EXAMPLES / "pixel_shuffle"]
    paths = [folder / "in.onnxtxt", folder / "out.onnx"]
    return subprocess.run(
        [*program, *paths], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


@pytest.mark.parametrize("language", ["c++", "python"])
def test_the_pixel_shuffle_is_fused(language, tmp_path):
    done = shuffle(language, False, tmp_path)
    assert done.returncode == 0 and "fuse-pixel-shuffle declined: 2" in done.stdout, done.stdout
    assert judge.operators(onnx.load(tmp_path / "out.onnx"))["DepthToSpace"] == 1


@pytest.mark.parametrize("language", ["c++", "python"])
def test_verification_names_a_planted_fault(language, tmp_path):
    done = shuffle(language, True, tmp_path)
    assert done.returncode == 1 and "'fuse-pixel-shuffle'" in done.stdout, done.stdout
    assert not (tmp_path / "out.onnx").exists()


TWINS = [it for it in cases.load("simplify") if it.name.startswith(("merge_casts", "drop_zero"))]


@pytest.mark.parametrize("case", TWINS, ids=str)
def test_the_public_headers_suffice_for_a_built_in_pass(case, tmp_path):
    name = case.name.split(":")[0].replace("_", "-")
    source, built_in, own = (tmp_path / f"{it}.onnx" for it in ("in", "built_in", "own"))
    onnx.save(case.model(), source)
    command.run("optimize", source, "-o", built_in, "--passes", name)
    subprocess.run([EXAMPLES / "builtin_passes", name, source, own], check=True)
    command.run("diff", built_in, own)
