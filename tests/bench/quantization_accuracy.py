"""Compares quantized models with float32 on real inputs, beside ONNX Runtime's.

    tools/models/python --newest -m tests.bench.quantization_accuracy \\
        --binary bazel-bin/cli/onnxmill

Prints Markdown. Only --latency needs a quiet machine. The exit status is 1 if a result of ours is
less accurate than the peer's.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt

from tests.bench import harness, quantization_data, speech
from tests.bench.harness import Arrays, Goal, mib
from tools import models

Rows = npt.NDArray[np.float32]

_PEER = Path(__file__).with_name("quantization_peer.py")
_MODES = ("int8", "int8-static", "int4")
# The modes, and how many samples to judge by.
_MODELS = {
    "minilm": (_MODES, 128),
    "distilbert-sst2": (_MODES, 256),
    "gpt2": (_MODES, 32),
    "whisper-tiny": (_MODES, 5),
    "whisper-tiny-decoder": (_MODES, 5),
    "wav2vec2": (_MODES, 5),
    "vit-base": (_MODES, 20),
    "resnet-50": (("int8-static",), 40),
}
_WITHOUT_LOGITS = ("minilm", "whisper-tiny")
_CALIBRATION_SAMPLES = 16


def _outputs(model: Path, samples: list[Arrays]) -> Rows:
    """The first output at default settings, with a row for each token or picture."""
    session = harness.session(model)
    name = session.get_outputs()[0].name
    results = (session.run([name], feeds)[0] for feeds in samples)
    return np.concatenate([it.reshape(-1, it.shape[-1]) for it in results])


def log_softmax(logits: Rows) -> Rows:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


@dataclass
class Scores:
    """Means over the rows, and the share of wrong words against the float model's transcripts."""

    distance: float  # 1 - cosine
    agreement: float | None = None
    divergence: float | None = None
    word_errors: float | None = None

    def cells(self) -> list[str]:
        forms = {"distance": ".2e", "agreement": ".1%", "divergence": ".3g", "word_errors": ".1%"}
        return ["" if it is None else format(it, forms[name]) for name, it in vars(self).items()]

    @property
    def error(self) -> float:
        """The measure that is closest to what the model is for."""
        measures = (self.word_errors, self.divergence, self.distance)
        return next(it for it in measures if it is not None)


def _scores(actual: Rows, expected: Rows, are_logits: bool) -> Scores:
    a, e = (it / np.linalg.norm(it, axis=1, keepdims=True) for it in (actual, expected))
    distance = np.square(a - e).sum(axis=1).mean() / 2
    if not are_logits:
        return Scores(distance)
    agreement = (actual.argmax(axis=1) == expected.argmax(axis=1)).mean()
    wanted = log_softmax(expected)
    divergence = (np.exp(wanted) * (wanted - log_softmax(actual))).sum(axis=1).mean()
    return Scores(distance, agreement, divergence)


def _candidates(name: str, mode: str, binary: Path, folder: Path) -> dict[str, Path]:
    made = {f"ONNX Runtime {mode}": folder / f"{mode}.onnx"}
    for calibrated in {"int8": [False], "int4": [False, True], "int8-static": [True]}[mode]:
        output = folder / f"ours-{len(made)}.onnx"
        flags = [f"--{mode}", *(["--calibration", str(folder / "calibration")] * calibrated)]
        job: harness.Command = [binary, "optimize", models.path(name), "-o", output, *flags]
        subprocess.run([*job, "--target", "ort-cpu"], check=True, stdout=subprocess.DEVNULL)
        made[f"`{' '.join(flags[:2])}`"] = output
    return made


def _rows(
    name: str, options: argparse.Namespace, folder: Path, goals: list[Goal]
) -> Iterator[list[str]]:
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
    spoken = speech.MODELS.get(name)
    words = spoken.transcribe(models.path(name), samples) if spoken else []
    for mode in modes:
        made = _candidates(name, mode, options.binary, folder)
        times = harness.latencies(made, samples[0], rounds=100) if options.latency else {}
        errors = []
        for label, path in made.items():
            scores = _scores(_outputs(path, samples), expected, name not in _WITHOUT_LOGITS)
            if spoken:
                scores.word_errors = speech.word_errors(spoken.transcribe(path, samples), words)
            latency = [f"{1000 * times[label]:.2f} ms"] if times else []
            yield [name, label, mib(path.stat().st_size), *scores.cells(), *latency]
            errors.append(scores.error)
        for label, error in zip(list(made)[1:], errors[1:], strict=True):
            measured = f"{error:.3g} against {errors[0]:.3g}"
            goals.append(
                (f"{name}, {label}: at most the peer's error", measured, error <= errors[0])
            )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--binary", type=Path, required=True, help="the onnxmill to measure")
    parser.add_argument("--models", nargs="+", choices=_MODELS, default=list(_MODELS))
    parser.add_argument("--latency", action="store_true", help="also time the models")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the peer's models for reuse")
    options = parser.parse_args()
    header = ["Model", "Quantizer", "Size", "1 - cosine", "Top-1 agreement", "KL divergence"]
    rows: list[list[str]] = []
    goals: list[Goal] = []
    with harness.scratch() as scratch:
        for name in options.models:
            for row in _rows(name, options, (options.keep or scratch).resolve() / name, goals):
                print(*row, file=sys.stderr)
                rows.append(row)
    print(f"{harness.machine()}\n")
    print(harness.table([*header, "Wrong words"] + ["Latency"] * options.latency, rows), end="\n\n")
    return harness.print_goals(goals)


if __name__ == "__main__":
    sys.exit(main())
