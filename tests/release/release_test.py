"""What each folder of testdata/release records still works. More than that is fine."""

import fcntl
import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from tests.release import surface
from tests.release.inputs import write_inputs
from tests.release.jobs import Job, run_command
from tests.support.command import BINARY, TESTDATA

RELEASES = sorted(it for it in (TESTDATA / "release").iterdir() if it.is_dir())


class Release:
    def __init__(self, record, folder):
        self.record, self.folder = record, folder
        write_inputs(folder)
        shutil.copytree(record / "stored", folder / "stored")
        self.cases = [(it, Job(it["line"], it["with"])) for it in self.pinned("cases")]
        self._outcomes = {}

    def pinned(self, name):
        return json.loads((self.record / f"{name}.json").read_text())

    def outcome(self, line, variation=""):
        if (line, variation) not in self._outcomes:
            self._outcomes[line, variation] = Job(line, variation).run(self.folder)
        return self._outcomes[line, variation]

    def faults(self, case, outcome):
        """How `outcome` falls short of the record."""
        name = f"{case['line']} {case['with']}"
        if outcome.status != case["status"]:
            return [f"{name}: status {outcome.status}, not {case['status']}: {outcome.message}"]
        faults = [f"{name}: no {it}" for it in case["files"] if it not in outcome.files]
        for fewer in case["unlike"]:
            if outcome.models() == self.outcome(case["line"], fewer).models():
                faults.append(f"{name}: it writes the same as with only '{fewer}'")
        return faults


@pytest.fixture(scope="module", params=RELEASES, ids=lambda it: it.name)
def release(request, tmp_path_factory):
    return Release(request.param, tmp_path_factory.mktemp("release"))


def test_the_first_release_is_pinned():
    assert RELEASES[0].name == "0.1.0"


@pytest.mark.parametrize("kind", ["flags", "python", "rules"])
def test_no_name_is_gone(release, kind):
    found = getattr(surface, kind)()
    pinned = release.pinned(kind)
    assert not [(n, it) for n in pinned for it in pinned[n] if it not in found.get(n, [])]


def test_no_pass_is_gone(release):
    assert set(release.pinned("passes")) <= set(surface.passes())


def test_the_command_lines(release):
    faults = []
    for case, _ in release.cases:
        faults += release.faults(case, release.outcome(case["line"], case["with"]))
    assert not faults


def test_the_json_keys(release):
    keys = surface.Keys()
    for case, job in release.cases:
        keys.add_job(job, release.outcome(case["line"], case["with"]))
    assert not surface.broken_keys(release.pinned("keys"), keys.types())


def test_the_keywords_do_what_the_flags_do(release):
    faults = []
    for case, job in release.cases:
        if job.suits_python():
            outcome = job.call(release.folder)
            faults += release.faults(case, outcome)
            expected = release.outcome(case["line"], case["with"])
            assert outcome.models() == expected.models(), case
    assert not faults


def test_the_variables_do_what_the_flags_do(release):
    variables, faults = set(release.pinned("variables")), []
    for case, job in release.cases:
        names = [it for it in variables & job.flags.keys() if len(job.flags[it]) == 1]
        if names and job.command != "zoo":
            outcome = job.run(release.folder, as_variables=[*names, "json"])
            faults += release.faults(case, outcome)
            assert (outcome.printed is None) == (case["status"] != 0), case
    assert not faults


def test_each_variable_is_read(release):
    for name in release.pinned("variables"):
        assert surface.has_variable(name, release.folder), name


def test_help_and_version():
    assert run_command("-h").stdout == run_command("--help").stdout != ""
    assert re.match(r"onnxmill \d+\.\d+\.\d+", run_command("--version").stdout)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_is_in_the_exit_status(release, stop):
    # The save waits for this lock, so the job can't end before the signal.
    folder = os.open(release.folder, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    line = [BINARY, "optimize", "model.onnx", "-o", "locked.onnx", "--log-level=info"]
    with subprocess.Popen(line, cwd=release.folder, stderr=subprocess.PIPE) as process:
        process.stderr.readline()
        process.send_signal(stop)
        process.communicate()
    os.close(folder)
    assert process.returncode == 128 + stop


@pytest.mark.parametrize(
    ("found", "is_broken"),
    [
        ({"a.count": ["integer"], "a.time": ["integer"], "a.new": ["string"]}, False),
        ({"a.time": ["number"]}, True),
        ({"a.count": ["string"], "a.time": ["number"]}, True),
        ({"a.count": ["absent", "integer"], "a.time": ["number"]}, True),
        ({"a.count": ["integer"], "a.time": ["null", "number"]}, True),
    ],
)
def test_what_counts_as_a_broken_key(found, is_broken):
    pinned = {"a.count": ["integer"], "a.time": ["number"]}
    assert bool(surface.broken_keys(pinned, found)) == is_broken
