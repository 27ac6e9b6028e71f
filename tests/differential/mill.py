"""Runs onnxmill's jobs on models in memory, through one long-lived worker process."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import onnx

from tests.support import command, judge

WORKER = command.BINARY.parents[1] / "tests/differential/worker"


class RefusalError(Exception):
    """onnxmill said that the request can't be met for this model."""


@dataclass
class Result:
    model: onnx.ModelProto
    passes: list[str]  # Those that changed the model.


class Mill:
    def __init__(self) -> None:
        # Every save waits for the disk, so the files stay in memory where they can.
        in_memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        self._folder = tempfile.TemporaryDirectory(dir=in_memory)
        self._worker: subprocess.Popen[str] | None = None

    def __enter__(self) -> "Mill":
        return self

    def __exit__(self, *_: object) -> None:
        if self._worker:
            self._worker.communicate()
        self._folder.cleanup()

    def run(self, job: str, model: onnx.ModelProto, **flags: object) -> Result:
        """A crash or a fault of onnxmill's own is an AssertionError."""
        source, output = Path(self._folder.name, "in.onnx"), Path(self._folder.name, "out.onnx")
        source.write_bytes(model.SerializeToString())
        output.unlink(missing_ok=True)
        settings = [f"{name.replace('_', '-')}={value}" for name, value in flags.items()]
        status, _, text = self._ask([job, str(source), str(output), *settings]).partition("\t")
        if status == "refused":
            raise RefusalError(text.removeprefix(f"{source}: "))
        assert status == "ok", text
        return Result(onnx.load(output), text.split())

    def _ask(self, fields: list[str]) -> str:
        worker = self._worker = self._worker or subprocess.Popen(
            [WORKER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        assert worker.stdin
        assert worker.stdout
        print(*fields, sep="\t", file=worker.stdin, flush=True)
        answer: str = worker.stdout.readline()
        if not answer:
            self._worker = None
            worker.communicate()
            raise AssertionError(f"onnxmill crashed with status {worker.returncode}")
        return answer.rstrip("\n")


def _is_valid(model: onnx.ModelProto) -> bool:
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def assert_sound(original: onnx.ModelProto, result: onnx.ModelProto) -> None:
    """The result has the same interface, and passes onnx's checker if the original does."""
    assert judge.interface(result) == judge.interface(original), "the interface changed"
    if not _is_valid(result) and _is_valid(original):
        onnx.checker.check_model(result, full_check=True)
