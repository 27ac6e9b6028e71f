"""Compares quantized models with float32 on real text and pictures, beside ONNX Runtime's.

    tools/models/python -m tests.bench.quantization_accuracy --binary bazel-bin/cli/onnxmill

Prints Markdown. Only --latency needs a quiet machine.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import numpy.typing as npt

from tests.bench import harness, quantization_data
from tests.bench.harness import Arrays, mib
from tools import models

Rows = npt.NDArray[np.float32]

_PEER = Path(__file__).with_name("quantization_peer.py")
_TEXT_MODES = ("int8", "int4")
# The modes, and how many samples to judge by.
_MODELS = {
    "minilm": (_TEXT_MODES, 128),
    "distilbert-sst2": (_TEXT_MODES, 512),
    "gpt2": (_TEXT_MODES, 32),
    "smollm2": (_TEXT_MODES, 16),
    "resnet-50": (("int8-static",), 40),
}
_CALIBRATION_SAMPLES = 16


def _outputs(model: Path, samples: list[Arrays]) -> Rows:
    """The first output at default settings, with a row for each token or picture."""
    session = harness.session(model, threads=1)
    name = session.get_outputs()[0].name
    results = (session.run([name], feeds)[0] for feeds in samples)
    return np.concatenate([it.reshape(-1, it.shape[-1]) for it in results])


def log_softmax(logits: Rows) -> Rows:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


def _scores(actual: Rows, expected: Rows, are_logits: bool) -> list[str]:
    """The means over the rows of 1 - cosine, of top-1 agreement and of the KL divergence."""
    a, e = (it / np.linalg.norm(it, axis=1, keepdims=True) for it in (actual, expected))
    distance = f"{np.square(a - e).sum(axis=1).mean() / 2:.2e}"
    if not are_logits:
        return [distance, "", ""]
    agreement = (actual.argmax(axis=1) == expected.argmax(axis=1)).mean()
    wanted = log_softmax(expected)
    divergence = (np.exp(wanted) * (wanted - log_softmax(actual))).sum(axis=1).mean()
    return [distance, f"{agreement:.1%}", f"{divergence:.3g}"]


def _candidates(name: str, mode: str, binary: Path, folder: Path) -> dict[str, Path]:
    made = {f"ONNX Runtime {mode}": folder / f"{mode}.onnx"}
    for calibrated in {"int8": [False], "int4": [False, True], "int8-static": [True]}[mode]:
        output = folder / f"ours-{len(made)}.onnx"
        flags = [f"--{mode}", *(["--calibration", str(folder / "calibration")] * calibrated)]
        job: harness.Command = [binary, "optimize", models.path(name), "-o", output, *flags]
        subprocess.run([*job, "--target", "ort-cpu"], check=True, stdout=subprocess.DEVNULL)
        made[f"`{' '.join(flags[:2])}`"] = output
    return made


def _rows(name: str, options: argparse.Namespace, folder: Path) -> Iterator[list[str]]:
    modes, count = _MODELS[name]
    folder.mkdir(parents=True, exist_ok=True)
    calibration = quantization_data.samples(name, "calibration", _CALIBRATION_SAMPLES)
    quantization_data.write(folder / "calibration", calibration)
    if missing := [mode for mode in modes if not (folder / f"{mode}.onnx").exists()]:
        with (folder / "peer.log").open("w") as log:
            peer: harness.Command = [sys.executable, _PEER, models.path(name), folder, *missing]
            subprocess.run(peer, check=True, cwd=folder, stdout=log, stderr=log)
    samples = quantization_data.samples(name, "judging", count)
    expected = _outputs(models.path(name), samples)
    for mode in modes:
        made = _candidates(name, mode, options.binary, folder)
        times = harness.latencies(made, samples[0], rounds=100) if options.latency else {}
        for label, path in made.items():
            scores = _scores(_outputs(path, samples), expected, are_logits=name != "minilm")
            latency = [f"{1000 * times[label]:.2f} ms"] if times else []
            yield [name, label, mib(path.stat().st_size), *scores, *latency]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--binary", type=Path, required=True, help="the onnxmill to measure")
    parser.add_argument("--models", nargs="+", choices=_MODELS, default=list(_MODELS))
    parser.add_argument("--latency", action="store_true", help="also time the models")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the peer's models for reuse")
    options = parser.parse_args()
    header = ["Model", "Quantizer", "Size", "1 - cosine", "Top-1 agreement", "KL divergence"]
    with harness.scratch() as scratch:
        folder = (options.keep or scratch).resolve()
        rows = [row for name in options.models for row in _rows(name, options, folder / name)]
    print(f"{harness.machine()}\n")
    print(harness.table(header + ["Latency"] * options.latency, rows))


if __name__ == "__main__":
    main()
