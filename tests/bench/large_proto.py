"""Optimizes a ModelProto of 2.5 GB from Python, saves it twice, and measures the extra memory.

    tools/models/python -m pip install .
    tools/models/python -m tests.bench.large_proto

Prints Markdown. The exit status is 1 if a goal is missed.
"""

import filecmp
import re
import sys
import time
import zlib
from pathlib import Path

import onnx
import onnxmill

from tests.bench import harness
from tools.models import synthetic


def _memory(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


def _fingerprint(proto: onnx.ModelProto) -> list[object]:
    tensors = [
        (it.name, it.data_location, zlib.crc32(it.raw_data)) for it in proto.graph.initializer
    ]
    return [*tensors, *(it.SerializeToString() for it in proto.graph.node)]


def main() -> int:
    with harness.scratch() as folder:
        synthetic.generate("llama", 2_500_000_000, folder / "in.onnx")
        proto = onnx.load(folder / "in.onnx")
        sizes = [len(it.raw_data) for it in proto.graph.initializer]
        before = _fingerprint(proto)

        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        resident, start = _memory("VmRSS"), time.perf_counter()
        model = onnxmill.optimize(proto)
        model.save(folder / "a/m.onnx")
        model.save(folder / "b/m.onnx")
        extra, seconds = _memory("VmHWM") - resident, time.perf_counter() - start

        files = ["m.onnx", "m.onnx.data"]
        are_equal = filecmp.cmpfiles(folder / "a", folder / "b", files, shallow=False)[0] == files
        is_right = bool(onnxmill.verify(folder / "in.onnx", folder / "a/m.onnx"))
    is_unchanged = _fingerprint(proto) == before
    limit = max(sizes) + 300 * harness.MIB
    print(f"{harness.mib(sum(sizes))}, largest tensor {harness.mib(max(sizes))}: {seconds:.1f} s\n")
    return harness.print_goals(
        [
            (f"extra memory at most {harness.mib(limit)}", harness.mib(extra), extra <= limit),
            (
                "both saves are equal, and right",
                str(are_equal and is_right),
                are_equal and is_right,
            ),
            ("the proto is unchanged", str(is_unchanged), is_unchanged),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
