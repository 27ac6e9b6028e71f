"""Runs one model in one runtime, in the environment that `tools/environment runtimes` makes:

    child.py webgpu|qnn|qnn-or-cpu|openvino MODEL FOLDER

FOLDER holds the inputs as in0.npz, in1.npz and so on. It gets out0.npz and so on, and on_cpu.json:
the operators of the nodes that ONNX Runtime left to its CPU provider.
"""

import json
import sys
from pathlib import Path

import numpy as np


def open_plugin(model, plugin, provider_options, settings):
    import onnxruntime

    name = plugin.get_ep_name()
    onnxruntime.register_execution_provider_library(name, plugin.get_library_path())
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    for key, value in {"session.record_ep_graph_assignment_info": "1", **settings}.items():
        options.add_session_config_entry(key, value)
    devices = [it for it in onnxruntime.get_ep_devices() if it.ep_name == name]
    options.add_provider_for_devices(devices[:1], provider_options)
    session = onnxruntime.InferenceSession(model, options, enable_fallback=False)
    assert name in session.get_providers()
    on_cpu = [
        node.op_type
        for part in session.get_provider_graph_assignment_info()
        if part.ep_name != name
        for node in part.get_nodes()
    ]
    return (lambda feeds: session.run(None, feeds)), on_cpu


def open_webgpu(model):
    import onnxruntime_ep_webgpu

    return open_plugin(model, onnxruntime_ep_webgpu, {}, {})


def open_qnn(model, forbids_cpu="1"):
    import onnxruntime_qnn

    # Otherwise the pairs at the model's inputs and outputs would be left to the CPU.
    options = {
        "backend_path": onnxruntime_qnn.get_qnn_htp_path(),
        "offload_graph_io_quantization": "0",
    }
    return open_plugin(
        model, onnxruntime_qnn, options, {"session.disable_cpu_ep_fallback": forbids_cpu}
    )


def open_openvino(model):
    import openvino

    # Left alone, it computes in bfloat16 and keeps caches in 8 bits on processors that can.
    exact = {"INFERENCE_PRECISION_HINT": "f32", "KV_CACHE_PRECISION": "f32"}
    compiled = openvino.Core().compile_model(model, "CPU", exact)
    names = {name for port in compiled.inputs for name in port.names}

    def run(feeds):
        results = compiled({name: it for name, it in feeds.items() if name in names})
        return [results[port] for port in compiled.outputs]

    return run, []


def main(runtime, model, folder):
    run, on_cpu = {
        "webgpu": open_webgpu,
        "qnn": open_qnn,
        "qnn-or-cpu": lambda it: open_qnn(it, forbids_cpu="0"),
        "openvino": open_openvino,
    }[runtime](model)
    (folder / "on_cpu.json").write_text(json.dumps(on_cpu))
    for path in folder.glob("in*.npz"):
        np.savez(folder / path.name.replace("in", "out"), *run(dict(np.load(path))))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
