"""Runs models in WebGPU, OpenVINO and QNN without their hardware, each in a process of its own."""

import functools
import json
import os
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.support import command


class RuntimeFailure(Exception):
    """The runtime refused the model, or crashed on it."""


@dataclass
class Outcome:
    outputs: list  # Those of each run.
    on_cpu: Counter  # The nodes that ONNX Runtime left to its CPU provider, by operator.


@functools.cache
def environment():
    folder = os.environ.get("ONNXMILL_TEST_RUNTIMES")
    making = [command.ROOT / "tools/environment", "runtimes"]
    return Path(folder or subprocess.check_output(making, text=True).strip())


def run(runtime: str, model: Path, runs: list) -> Outcome:
    """`runtime` is "webgpu", "openvino", "qnn" or "qnn-or-cpu", which may fall back on the CPU."""
    prefix = environment()
    variables = {
        "LD_LIBRARY_PATH": str(prefix / "lib"),
        "ORT_DISABLE_TELEMETRY": "1",
        "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1",
        "VK_ICD_FILENAMES": str(next(prefix.glob("share/vulkan/icd.d/lvp_icd*.json"))),
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for index, feeds in enumerate(runs):
            np.savez(folder / f"in{index}.npz", **feeds)
        # The software GPU keeps its compiled shaders there.
        variables["HOME"] = os.environ.get("TEST_TMPDIR") or str(Path.home())
        script = Path(__file__).with_name("child.py")
        child = subprocess.run(
            [prefix / "bin/python", "-B", script, runtime, Path(model).absolute(), folder],
            env=variables,
            cwd=folder,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if child.returncode != 0:
            raise RuntimeFailure(f"status {child.returncode}: {child.stderr[-3000:]}")
        outputs = [list(np.load(folder / f"out{i}.npz").values()) for i in range(len(runs))]
        return Outcome(outputs, Counter(json.loads((folder / "on_cpu.json").read_text())))
