"""ONNX Runtime runs in a process of its own, whose troubles never become the caller's."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.check.texts import ENDLESS, NEGATE, write
from tests.support.command import BINARY, IS_SANITIZED, run

LIBRARY = BINARY.parents[1] / "tests/check/libcustom_op.so"
TWICE = "g (float[2] x) => (float[2] y) { y = test.Twice(x) }"
PLAIN = "g (float[2] x) => (float[2] y) { y = Add(x, x) }"


@pytest.fixture(autouse=True)
def top(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temp"))
    write(tmp_path / "twice.onnxtxt", TWICE, domains=', "test": 1')
    write(tmp_path / "plain.onnxtxt", PLAIN)
    write(tmp_path / "endless.onnxtxt", ENDLESS)
    return tmp_path


def crashing(moment, command, status):
    environment = {**os.environ, "TEST_CRASH": moment}
    return run(*command.split(), "--custom-ops", LIBRARY, status=status, env=environment)


def files(top):
    return sorted(it for it in top.rglob("*") if it.is_file())


def stat(pid):
    """The fields after the name: state, parent and so on. None once it is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None


def wait_for(find):
    deadline = time.monotonic() + 120
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


@pytest.fixture
def start():
    """Starts a job that never ends, and gives it with its worker once that is well at work."""
    jobs = []

    def busy_child(parent):
        for pid in filter(str.isdigit, os.listdir("/proc")):
            fields = stat(pid)
            if fields and int(fields[1]) == parent and int(fields[11]) > os.sysconf("SC_CLK_TCK"):
                return int(pid)
        return None

    def begin(command):
        job = subprocess.Popen(
            [BINARY, *command.split()], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        jobs.append(job)
        return job, wait_for(lambda: busy_child(job.pid))

    yield begin
    for job in jobs:
        job.kill()
        job.communicate()


def test_a_crash_while_folding_leaves_the_node(top):
    graph = """g (float[2] x) => (float[2] y) <float[2] c = {1, 2}> {
        s = Softmax(c)  y = Add(x, s) }"""
    write(top / "m.onnxtxt", graph)
    for moment, count in ("never", 0), ("load", 1):
        result = json.loads(crashing(moment, "optimize m.onnxtxt -o out.onnx --json", 0).stdout)
        assert result["after"]["operators"].get("Softmax", 0) == count


def test_a_crash_of_either_model_is_a_verdict(top):
    before = files(top)
    reference = crashing("run", "optimize twice.onnxtxt -o out.onnx --verify", 3)
    assert "ONNX Runtime crashed with signal 6" in reference.stderr
    candidate = json.loads(crashing("run", "verify plain.onnxtxt twice.onnxtxt --json", 1).stdout)
    assert "twice.onnxtxt fails at" in candidate["reason"] and "crashed" in candidate["reason"]
    assert files(top) == before


def test_the_samples_after_a_crash_are_run(top):
    (top / "data").mkdir()
    for index, first in enumerate([1, -1, 1]):
        np.savez(top / f"data/{index}.npz", x=np.array([first, 2], np.float32))
    command = "verify plain.onnxtxt twice.onnxtxt --json --data data"
    result = json.loads(crashing("negative", command, 1).stdout)
    assert "1.npz" in result["reason"]
    assert result["outputs"][0]["compared"] == 4


def test_a_crash_while_calibrating_is_an_error(top):
    graph = """g (float[2] x) => (float[2] y) <float[2, 2] w = {1, 2, 3, 4}> {
        t = test.Twice(x)  u = Add(t, x)  y = MatMul(u, w) }"""
    write(top / "m.onnxtxt", graph, domains=', "test": 1')
    np.savez(top / "x.npz", x=np.ones(2, np.float32))
    before = files(top)
    command = "optimize m.onnxtxt -o out.onnx --int8-static --min-elements 0 --calibration x.npz"
    assert "--calibration: x.npz: ONNX Runtime crashed" in crashing("run", command, 3).stderr
    assert files(top) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_run(top, start, number):
    before = files(top)
    job, worker = start("optimize endless.onnxtxt -o out.onnx --verify")
    os.kill(worker, number)  # As a terminal does, to the whole group.
    job.send_signal(number)
    assert job.wait(60) == 128 + number
    assert stat(worker) is None
    assert files(top) == before


def test_the_worker_ends_with_a_caller_that_is_killed(start):
    job, worker = start("verify endless.onnxtxt endless.onnxtxt")
    job.kill()
    wait_for(lambda: (stat(worker) or "Z")[0] == "Z")


def test_a_worker_that_is_killed_is_an_error(start):
    job, worker = start("verify endless.onnxtxt endless.onnxtxt")
    os.kill(worker, signal.SIGKILL)
    assert job.wait(60) == 4
    assert "ONNX Runtime was killed" in job.stderr.read()


@pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer takes over SIGBUS")
def test_an_input_that_is_cut_short_during_a_run_is_an_error(top, start):
    text = ENDLESS.replace("Sin(v)", "Add(v, weight)").replace("[1]", "[65536]")
    model = onnx.parser.parse_model(write(top / "m.onnxtxt", text).read_text())
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(65536, "f"), "weight"))
    onnx.save(model, top / "m.onnx", save_as_external_data=True, location="weights")
    job, _ = start("verify m.onnx m.onnx")
    os.truncate(top / "weights", 0)
    assert job.wait(60) == 4
    assert "was cut short" in job.stderr.read()


@pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer takes memory of its own")
def test_the_memory_limit_of_a_zoo_covers_the_worker(top):
    graph = ENDLESS.replace("Sin(v)", "Concat<axis = 0>(v, v)").replace("[1] v", "[?] v")
    write(top / "m.onnxtxt", graph.replace("[1] w", "[?] w").replace("[1] y", "[?] y"))
    result = run("zoo", "m.onnxtxt", "--memory-limit", "200MiB", "--json", status=1)
    assert json.loads(result.stdout)["models"][0]["status"] == "out-of-memory"


def test_it_starts_where_the_standard_streams_are_closed(top):
    write(top / "m.onnxtxt", NEGATE)
    command = [BINARY, "optimize", "m.onnxtxt", "-o", "out.onnx", "--verify"]
    subprocess.run(["sh", "-c", '"$@" <&- 2>&-', "sh", *command], check=True)


def test_telemetry_is_off_before_the_library_loads(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    result = run("verify", "plain.onnxtxt", "plain.onnxtxt", "--runtime-lib", LIBRARY, status=4)
    assert "its version is silent" in result.stderr
