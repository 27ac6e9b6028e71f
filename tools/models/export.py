"""Exports with either of torch's exporters, and checks the result against torch."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime
import torch

from .adapter import Adapter
from .catalogue import Entry
from .families import FAMILIES, instantiate


def export(entry: Entry, folder: Path) -> None:
    adapter = Adapter(instantiate(entry), FAMILIES[entry.family].task)
    interface = adapter.interface
    # Padding and a filled cache keep the trace off transformers' shortcuts; sizes differ from
    # each other and from 1, so that no dimension is specialized.
    example = [torch.from_numpy(a) for a in interface.feeds(3, 11, "right", past=7).values()]
    axes = {
        each.name: {axis: d for axis, d in enumerate(each.shape) if isinstance(d, str)}
        for each in interface.inputs
    }
    path = folder / "model.onnx"
    with torch.no_grad():
        outputs = adapter.named_outputs(example)
        dynamo = entry.method == "dynamo"
        with _traceable_masks(entry):
            torch.onnx.export(
                adapter,
                (example,),
                path,
                input_names=list(axes),
                output_names=list(outputs),
                opset_version=entry.opset,
                dynamo=dynamo,
                external_data=False,
                verbose=False,
                dynamic_shapes=(list(axes.values()),) if dynamo else None,
                dynamic_axes=None if dynamo else axes | _output_axes(outputs, adapter),
            )
        _check(path, adapter, entry)
    interface.save(folder)


@contextlib.contextmanager
def _traceable_masks(entry: Entry) -> Iterator[None]:
    """transformers 4 makes these causal masks with vmap, which can't be traced: use Optimum's."""
    task = FAMILIES[entry.family].task
    if (entry.transformers, entry.method) != (4, "script") or task not in ("decoder", "speech"):
        yield
        return
    from optimum.exporters.onnx import model_patcher
    from transformers.masking_utils import ALL_MASK_ATTENTION_FUNCTIONS as masks

    original = masks[entry.attention]
    masks.register(entry.attention, getattr(model_patcher, f"{entry.attention}_mask_without_vmap"))
    try:
        yield
    finally:
        masks.register(entry.attention, original)


def _output_axes(outputs: dict[str, torch.Tensor], adapter: Adapter) -> dict[str, dict[int, str]]:
    lengths = {"seq2seq": "target", "waveform": "frames", "speech-encoder": None, "detection": None}
    length = (lengths | {"any-size": "patches"}).get(adapter.task, "sequence")
    axes = {name: {0: "batch"} for name in outputs}
    for name, tensor in outputs.items():
        if name.startswith("present."):
            axes[name][2] = "total"
        elif name == "logits_per_image":
            axes[name][1] = "batch"
        elif tensor.ndim == 3 and length:
            axes[name][1] = length
        elif tensor.ndim == 4:
            axes[name] |= {2: "out_height", 3: "out_width"}
    return axes


def _check(path: Path, adapter: Adapter, entry: Entry) -> None:
    """A trace can bake in a size or a branch without a word, so run it at other shapes."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options)
    # Twelve passes through the same random weights amplify rounding.
    tolerance = 1e-3 if entry.group == "large" else 1e-4
    for batch, length, past in ((2, 9, 0), (1, 1, 5)):
        feeds = adapter.interface.feeds(batch, length, "right", past, seed=1)
        expected = adapter.named_outputs([torch.from_numpy(a) for a in feeds.values()])
        for name, actual in zip(expected, session.run(list(expected), feeds), strict=True):
            wanted = expected[name].numpy()
            error = np.linalg.norm(actual - wanted) / np.linalg.norm(wanted)
            if actual.shape != wanted.shape or not error <= tolerance:
                raise RuntimeError(
                    f"{name} is off by {error:.2g} at batch {batch}, length {length}, past {past}"
                )
