"""The module in a process that forks, exits with threads at work, or hands results to another."""

import os
import pickle
import subprocess
import sys

import numpy as np
import onnxmill
import pytest

from tests.support import command

BERT = command.TESTDATA / "exports/tiny_bert.onnx"

# An alarm ends a process that hangs.
PRELUDE = f"""
import atexit, contextlib, fcntl, glob, multiprocessing, os, signal, threading, time, warnings
import onnxmill

warnings.simplefilter("ignore", DeprecationWarning)
signal.alarm(60)
BERT = {str(BERT)!r}

def fork(work):
    if child := os.fork():
        return child
    signal.alarm(50)
    try:
        work()
        os._exit(0)
    finally:
        os._exit(1)

def succeeds(child):
    return os.waitpid(child, 0)[1] == 0

def start(work, **options):
    thread = threading.Thread(target=work, **options)
    thread.start()
    return thread
"""


forks_among_threads = pytest.mark.skipif(
    "libtsan" in os.environ.get("LD_PRELOAD", ""),
    reason="ThreadSanitizer ends a child that starts a thread, if its parent had several",
)


def run(script, folder):
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + script], cwd=folder, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return sorted(it.name for it in folder.iterdir())


@forks_among_threads
def test_a_child_does_not_keep_the_lock_of_a_save(tmp_path):
    script = """
def times_open():
    return [os.path.realpath(it) for it in glob.glob("/proc/self/fd/*")].count(os.getcwd())

# The save waits for this lock, with the folder open, until the child exists.
folder = os.open(".", os.O_RDONLY)
fcntl.flock(folder, fcntl.LOCK_EX)
saver = start(lambda: onnxmill.convert(BERT, "parent.onnx"))
while times_open() < 2:
    time.sleep(0.01)
wait, go = os.pipe()
child = fork(lambda: (os.read(wait, 1), onnxmill.convert(BERT, "child.onnx")))
fcntl.flock(folder, fcntl.LOCK_UN)
saver.join()
os.write(go, b"!")
assert succeeds(child)
"""
    assert run(script, tmp_path) == ["child.onnx", "parent.onnx"]


@forks_among_threads
def test_children_forked_all_through_the_first_job_can_work(tmp_path):
    """The first job builds onnx's schemas under a lock, and starts a worker for ONNX Runtime."""
    script = """
job = start(lambda: onnxmill.optimize(BERT, "parent.onnx", verify=True))
children = []
while job.is_alive() and len(children) < 12:
    children.append(fork(lambda: onnxmill.optimize(BERT, "child.onnx", verify=True)))
    time.sleep(0.002 * len(children))
assert all([succeeds(it) for it in children])
"""
    assert run(script, tmp_path) == ["child.onnx", "parent.onnx"]


@forks_among_threads
def test_progress_may_fork(tmp_path):
    script = """
children = []
def progress(*_):
    if not children:
        children.append(fork(lambda: onnxmill.convert(BERT, "child.onnx")))
onnxmill.optimize(BERT, "parent.onnx", progress=progress)
assert succeeds(children[0])
"""
    assert run(script, tmp_path) == ["child.onnx", "parent.onnx"]


@pytest.mark.parametrize(
    "work",
    [
        "onnxmill.optimize(BERT, 'm.onnx', verify=True, temp_dir='.')",
        "onnxmill.optimize(BERT, 'm.onnx', progress=lambda *_: time.sleep(0.001))",
        "onnxmill.load(BERT)",
        "dict(model.weights)",
    ],
)
def test_python_ends_while_a_daemon_works(work, tmp_path):
    script = f"""
class Slow:
    '''Keeps Python shutting down for long enough that the daemon asks for the GIL.'''
    def __del__(self, sleep=time.sleep):
        sleep(0.5)

time.slow = Slow()
model, started = onnxmill.load(BERT), threading.Event()
def work():
    while True:
        started.set()
        {work}
start(work, daemon=True)
started.wait()
time.sleep(0.05)
"""
    assert run(script, tmp_path) in ([], ["m.onnx"])


def test_python_ends_while_a_daemon_is_stuck_in_progress(tmp_path):
    script = """
stuck = threading.Event()
progress = lambda *_: (stuck.set(), threading.Event().wait())
start(lambda: onnxmill.optimize(BERT, "m.onnx", progress=progress), daemon=True)
stuck.wait()
"""
    assert run(script, tmp_path) == []


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_results_and_errors_come_back_from_a_pool(method, tmp_path):
    script = f"""
with multiprocessing.get_context({method!r}).Pool(1) as pool:
    model = pool.apply(onnxmill.optimize, (BERT, "m.onnx"))
    assert model.report["output"] == "m.onnx" and "all nodes" in str(model.report)
    assert pool.apply(onnxmill.inspect, (model,))["nodes"] == model.report["after"]["nodes"]
    verification = pool.apply(onnxmill.verify, (BERT, model))
    assert isinstance(verification, onnxmill.Verification) and verification
    for kind, dst in [(onnxmill.ModelError, "absent.onnx"), (onnxmill.IoError, BERT)]:
        try:
            pool.apply(onnxmill.convert, (dst, "m.onnx/n.onnx"))
            raise AssertionError
        except kind as error:
            assert ".onnx" in str(error)
"""
    assert run(script, tmp_path) == ["m.onnx"]


def test_a_pickled_model_stands_for_its_file(tmp_path):
    model = onnxmill.optimize(BERT, tmp_path / "m.onnx")
    pickled = pickle.dumps(model)
    name = next(iter(model.weights))
    np.testing.assert_array_equal(pickle.loads(pickled).weights[name], model.weights[name])

    onnxmill.optimize(BERT, tmp_path / "m.onnx", fp16=True)
    outdated = pickle.loads(pickled)
    assert outdated.report == model.report
    with pytest.raises(onnxmill.IoError, match="changed after"):
        outdated.save(tmp_path / "n.onnx")

    model.weights[name] = np.zeros_like(model.weights[name])
    planned = onnxmill.optimize(BERT, tmp_path / "m.onnx", dry_run=True)
    for unsaved in (model, planned, onnxmill.optimize(BERT)):
        with pytest.raises(TypeError, match="model.report"):
            pickle.dumps(unsaved)


def test_jobs_share_a_worker_that_ends_by_itself(tmp_path):
    script = """
def children():
    found = {}
    for path in glob.glob("/proc/[0-9]*/stat"):
        with contextlib.suppress(OSError), open(path) as file:
            state, parent = file.read().rpartition(")")[2].split()[:2]
            if int(parent) == os.getpid():
                found[path] = state
    return found

assert onnxmill.verify(BERT, BERT)
(first,) = children()
assert onnxmill.verify(BERT, BERT)
assert list(children()) == [first]
while children()[first] != "Z":
    time.sleep(0.05)
assert onnxmill.verify(BERT, BERT)
(second,) = children()
assert second != first
"""
    assert run(script, tmp_path) == []
