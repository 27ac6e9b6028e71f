"""The saver's steps on models that really are over 2 GiB, each given as one .onnx file."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper

from tests.io import models
from tests.io.models import field, field_head, listing
from tests.support import command, judge

COUNT = 1 << 24
PARTS = 33
MIB = 1 << 20
# A child's peak starts at its parent's size, so a small process has to start it.
MEASURE = """import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss * 1024, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))"""


@pytest.fixture
def folder(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path)


def write(path, model, graph_fields):
    """Writes `model`, with more fields in its graph than protobuf could serialize."""
    size = sum(map(len, graph_fields()))
    assert size > 2**31
    with path.open("wb") as file:
        file.write(model.SerializeToString() + field_head(7, size))
        file.writelines(graph_fields())
    return path


def convert(source, out):
    """The steps taken, and the peak memory."""
    arguments = [command.BINARY, "convert", source, "-o", out, "--json"]
    done = subprocess.run(
        [sys.executable, "-S", "-c", MEASURE, *arguments], capture_output=True, check=True
    )
    peak = int(done.stderr)
    print(f"{source.name}: peak memory {peak / MIB:.0f} MiB")
    return json.loads(done.stdout)["save_steps"], peak


def filled(index):
    return onnx.numpy_helper.from_array(np.full(COUNT, index, np.float32), f"w{index}")


def as_initializer(index):
    return field(5, filled(index).SerializeToString())


def as_constant(index):
    node = helper.make_node("Constant", [], [f"w{index}"], value=filled(index))
    return field(1, node.SerializeToString())


@pytest.mark.parametrize(
    ("encode", "step"),
    [(as_initializer, "external-initializers"), (as_constant, "external-constants")],
)
def test_weights(folder, encode, step):
    model = models.model_of(COUNT, [f"w{i}" for i in range(PARTS)])
    source = write(folder / "in.onnx", model, lambda: map(encode, range(PARTS)))
    out = folder / "out" / "model.onnx"
    steps, peak = convert(source, out)
    assert steps == [step]
    assert peak < 200 * MIB
    onnx.checker.check_model(out)
    assert sum(len(it.raw_data) for it in models.tensors(onnx.load(out))) == 4 * COUNT * PARTS
    [y] = judge.session(out, optimized=True).run(None, {"x": np.ones(COUNT, np.float32)})
    assert (y == 1 + sum(range(PARTS))).all()


def test_metadata(folder):
    def node(index):
        node = helper.make_node("Neg", [f"v{index}" if index else "x"], [f"v{index + 1}"])
        node.metadata_props.add(key="stack_trace", value=f"{index}".ljust(MIB, "."))
        return field(1, node.SerializeToString())

    model = models.model_of(4, ["v2100"])
    source = write(folder / "in.onnx", model, lambda: map(node, range(2100)))
    out, again = folder / "out" / "model.onnx", folder / "again" / "model.onnx"
    assert convert(source, out)[0] == ["split-metadata"]
    assert listing(out.parent) == ["model.onnx", "model.onnx.meta"]
    assert os.path.getsize(f"{out}.meta") > 2**31
    onnx.checker.check_model(onnx.load(out))
    [y] = judge.session(out, optimized=True).run(None, {"x": np.ones(4, np.float32)})
    assert (y == 2).all()
    # The model names its sidecar's checksum, so equal models show that all of it came back.
    source.unlink()
    convert(out, again)
    assert again.read_bytes() == out.read_bytes()
