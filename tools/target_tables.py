"""Writes which operators WebGPU, OpenVINO and QNN have, as the tables of their folders in targets/.

    $(tools/environment runtimes)/bin/python -m tools.target_tables

WebGPU lists its kernels. The other two are shown one node of each standard operator, from onnx's
test cases, and we note whether they say that they don't know it.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import onnx
from onnx.backend.test.case.node import collect_testcases

from tools import kernel_tables

_TARGETS = Path(__file__).parent.parent / "targets"
_NEWEST = int(kernel_tables.RELEASES[-1].split(".")[1])

_OPEN_IN_QNN = """
import sys, onnxruntime, onnxruntime_qnn as plugin
onnxruntime.register_execution_provider_library(plugin.get_ep_name(), plugin.get_library_path())
devices = [it for it in onnxruntime.get_ep_devices() if it.ep_name == plugin.get_ep_name()]
options = onnxruntime.SessionOptions()
options.log_severity_level = 0
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
options.add_provider_for_devices(devices[:1], {"backend_path": plugin.get_qnn_htp_path()})
onnxruntime.InferenceSession(sys.argv[1], options)
"""


def webgpu_rows() -> Iterator[str]:
    import onnxruntime
    import onnxruntime_ep_webgpu as plugin
    from onnxruntime.capi import _pybind_state as runtime

    onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
    listed = [
        (it.domain, it.op_name, *it.version_range, it.type_constraints)
        for it in runtime.get_registered_ep_kernel_defs(plugin.get_ep_name())
        if it.domain in ("", "com.microsoft")
    ]
    return kernel_tables.rows({_NEWEST: kernel_tables.by_version(listed)})


def examples() -> dict[str, onnx.ModelProto]:
    """A model of one node for each standard operator, at the opset that brought its test's form."""
    found: dict[str, onnx.ModelProto] = {}
    for case in collect_testcases(None):  # type: ignore[arg-type]
        if case.model and len(case.model.graph.node) == 1 and not case.model.graph.node[0].domain:
            found.setdefault(case.model.graph.node[0].op_type, case.model)
    return dict(sorted(found.items()))


def openvino_lacks(path: Path, op_type: str) -> bool:
    import openvino

    try:
        openvino.Core().read_model(path)
    except Exception as error:
        return bool(
            re.search(rf"No conversion rule found for operations:.*\b{op_type}\b", str(error))
        )
    return False


def qnn_lacks(path: Path, op_type: str) -> bool:
    command = [sys.executable, "-c", _OPEN_IN_QNN, str(path)]
    log = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    return f"Operators of type `{op_type}` are not supported" in log.stderr


def write_table(path: str, lines: Iterable[str]) -> None:
    (_TARGETS / path).write_text("// Written by tools/target_tables.py.\n" + "".join(lines))


def main() -> None:
    os.environ |= {
        "ORT_DISABLE_TELEMETRY": "1",
        "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1",
        "VK_ICD_FILENAMES": str(next(Path(sys.prefix).glob("share/vulkan/icd.d/lvp_icd*.json"))),
    }
    write_table("ort_web/kernels.inc", webgpu_rows())
    with tempfile.TemporaryDirectory() as folder:
        paths = {}
        for op_type, model in examples().items():
            paths[op_type] = Path(folder, f"{op_type}.onnx")
            onnx.save(model, paths[op_type])
        for target, lacks in (("openvino", openvino_lacks), ("qnn", qnn_lacks)):
            missing = [f'"{name}",\n' for name, path in paths.items() if lacks(path, name)]
            assert missing, f"{target} no longer says which operators it lacks"
            write_table(f"{target}/missing.inc", missing)


if __name__ == "__main__":
    main()
