"""Takes training steps in one process, and prints what they cost as JSON.

    training_step.py portable|training|torch|checkpointing FOLDER STEPS [--no-arena]

FOLDER has the artifacts and batch.npz; the folder above it has weights.npz and repo.txt. `peak` is
the most resident memory during the steps, and `growth` is what the first step adds to what was
resident before it. `seconds` is the processor time of the fastest step. With --no-arena,
ONNX Runtime gives memory back as soon as a value is dead.
"""

import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Step = Callable[[], float]


def _resident(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) << 10


def _session_options() -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.enable_cpu_mem_arena = options.enable_mem_pattern = "--no-arena" not in sys.argv
    return options


def _portable(folder: Path, batch: dict[str, Any]) -> Step:
    import onnxruntime

    session = onnxruntime.InferenceSession(folder / "gradient_model.onnx", _session_options())
    known = batch | dict(np.load(folder.parent / "weights.npz"))
    feeds = {it.name: known[it.name] for it in session.get_inputs()}
    return lambda: float(session.run(None, feeds)[0])


def _training(folder: Path, batch: dict[str, Any]) -> Step:
    from tests.training.support import training_api

    api = training_api()
    state = api.CheckpointState.load_checkpoint(str(folder / "checkpoint"))
    module = api.Module(
        str(folder / "training_model.onnx"), state, session_options=_session_options()
    )

    def step() -> float:
        module.lazy_reset_grad()
        return float(module(*(batch[it] for it in module.input_names())))

    return step


def _torch(folder: Path, batch: dict[str, Any], checkpoints: bool) -> Step:
    import torch
    import transformers

    labels = batch.pop("labels", None)
    kind = transformers.AutoModel if labels is None else transformers.AutoModelForCausalLM
    config = transformers.AutoConfig.from_pretrained((folder.parent / "repo.txt").read_text())
    # Exports have no dropout.
    config.update({it: 0.0 for it in config.to_dict() if it.endswith(("_pdrop", "dropout_prob"))})
    model = kind.from_config(config, attn_implementation="eager").train()
    for name, weight in model.named_parameters():
        weight.requires_grad = bool(re.search(r"\.\d+\.", name))
    if checkpoints:
        model.gradient_checkpointing_enable({"use_reentrant": False})
    inputs = {it: torch.from_numpy(batch[it]) for it in ("input_ids", "attention_mask")}

    def step() -> float:
        model.zero_grad()
        y = model(**inputs, use_cache=False)[0]
        if labels is None:
            loss = torch.nn.functional.mse_loss(y, torch.from_numpy(batch["target"]))
        else:
            loss = torch.nn.functional.cross_entropy(
                y.flatten(0, 1), torch.from_numpy(labels).ravel()
            )
        del y
        loss.backward()
        return float(loss.detach())

    return step


def main(runtime: str, folder: Path, steps: int) -> None:
    batch = dict(np.load(folder / "batch.npz"))
    if runtime in ("torch", "checkpointing"):
        step = _torch(folder, batch, runtime == "checkpointing")
    else:
        step = {"portable": _portable, "training": _training}[runtime](folder, batch)
    # This forgets the peak of the loading.
    Path("/proc/self/clear_refs").write_text("5")
    before, times, peaks = _resident("VmRSS"), [], []
    for _ in range(steps):
        start = time.process_time()
        loss = step()
        times.append(time.process_time() - start)
        peaks.append(_resident("VmHWM"))
    costs = {"peak": peaks[-1], "growth": peaks[0] - before, "seconds": min(times), "loss": loss}
    print(json.dumps(costs))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
