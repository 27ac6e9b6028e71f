"""Packs what Bazel has built, installs it elsewhere, and runs it on its own libraries."""

import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.support import command
from tools.package import archives, bundle

ENVIRONMENTS = bundle.Environments(
    Path(os.environ["ONNXMILL_TEST_TOOLS"]),
    Path(os.environ["ONNXMILL_BUILD_LIBRARIES"]),
    Path(os.environ["ONNXMILL_BUILD_ONNX"]),
)
BERT = command.TESTDATA / "exports/tiny_bert.onnx"


def run_on_its_own(arguments, folder, **variables):
    """Asserts that the dynamic loader never looks into the build's environment."""
    environment = {"LD_DEBUG": "libs", "PATH": "/usr/bin:/bin", **variables}
    done = subprocess.run(arguments, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, re.sub(r"(?m)^ +\d+:.*\n", "", done.stderr)
    assert "libonnxruntime-onnxmill" in done.stderr
    assert str(ENVIRONMENTS.libraries) not in done.stderr
    assert str(ENVIRONMENTS.onnx) not in done.stderr
    return done.stdout


def assert_notices_of_the_runtime(top):
    (folder,) = top.glob("licenses/onnxruntime-*")
    assert "Microsoft Corporation" in (folder / "LICENSE").read_text()
    assert (folder / "ThirdPartyNotices.txt").read_text().startswith("THIRD PARTY SOFTWARE NOTICES")


def test_the_tarball(tmp_path):
    with tarfile.open(archives.write_tarball(command.BINARY, ENVIRONMENTS, tmp_path)) as archive:
        archive.extractall(tmp_path / "any where", filter="data")
    (top,) = (tmp_path / "any where").iterdir()
    (tmp_path / "link").symlink_to(top / "bin/onnxmill")
    versions = run_on_its_own([tmp_path / "link", "--version"], tmp_path)
    assert re.fullmatch(r"onnxmill [\d.]+ \(onnx [\d.]+, ONNX Runtime [\d.]+\)\n", versions)
    job = [top / "bin/onnxmill", "optimize", BERT, "-o", "out.onnx", "--fp16", "--verify"]
    assert "match" in run_on_its_own(job, tmp_path)
    assert list(top.glob("licenses/libstdcxx-*/GPL-3.0.txt"))
    notices = {it.name.rpartition("-")[0] for it in (top / "licenses").iterdir()}
    assert {"onnx", "onnxruntime", "libprotobuf", "libstdcxx", "nlohmann_json"} <= notices
    assert "miniz" in notices
    for name, version in re.findall(r"(onnx|ONNX Runtime) ([\d.]+)", versions):
        assert (top / f"licenses/{name.lower().replace(' ', '')}-{version}/LICENSE").exists()
    assert_notices_of_the_runtime(top)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    module = command.ROOT / "python/onnxmill/_native.so"
    wheel = archives.write_wheel(command.BINARY, module, ENVIRONMENTS, folder)
    pip = [sys.executable, "-I", "-m", "pip", "install", "--no-deps", "--no-index"]
    subprocess.run([*pip, "--target", folder / "site", wheel], check=True)
    return folder / "site"


def test_the_command_of_the_wheel(site, tmp_path):
    job = [site / "bin/onnxmill", "optimize", BERT, "-o", "out.onnx", "--int8", "--verify"]
    assert "match" in run_on_its_own(job, tmp_path, PYTHONPATH=str(site))
    assert_notices_of_the_runtime(site / "onnxmill")
    assert (site / "onnxmill/py.typed").exists() and list(
        (site / "onnxmill/licenses/nanobind").iterdir()
    )


@pytest.mark.parametrize("order", ["onnxmill, onnx, onnxruntime", "onnxruntime, onnx, onnxmill"])
def test_the_module_of_the_wheel_beside_onnx_and_its_runtime(order, site, tmp_path):
    script = f"""import {order}
onnxmill.optimize(onnx.load({str(BERT)!r}), "out.onnx", fp16=True, verify=True)
onnx.checker.check_model("out.onnx", full_check=True)
onnxruntime.InferenceSession("out.onnx")
print(onnxmill.__file__)"""
    assert str(site) in run_on_its_own(
        [sys.executable, "-c", script], tmp_path, PYTHONPATH=str(site)
    )
