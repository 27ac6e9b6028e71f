"""Compares `--fp16` with the other converters on trained models: size, error and casts.

    tools/models/python -m tests.bench.precision --binary bazel-bin/cli/onnxmill [--peers]

Prints Markdown. The exit status is 1 if a goal is missed. Nothing here is timed.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from tokenizers import Tokenizer

from tests.bench import harness, peers
from tests.support import judge
from tools import models

# With the architecture that ONNX Runtime's optimizer has to be told.
_MODELS = {
    "bert-base": "bert",
    "gpt2": "gpt2",
    "t5-small": "t5",
    "whisper-tiny": "bart",
    "whisper-tiny-decoder": "bart",
    "vit-base": "vit",
    "resnet-50": "vit",
}
_OVERFLOWING_MODEL = "flan-t5-small"
# T5's largest activations lie on its end-of-text token, which random ids never hit.
_PROMPTS = [
    ("Translate English to German: How old are you?", "Wie alt bist du?"),
    ("summarize: The committee met on Tuesday and put off its vote again.", "The vote is late."),
    ("What is the boiling point of water?", "100 degrees"),
    ("Is this review positive? The film was a delight.", "yes"),
    ("translate English to French: The house is small.", "La maison est petite."),
    ("Name a large animal.", "elephant"),
]
_SIZE_GOAL = 0.51
_ERROR_GOAL = 1e-2

Row = tuple[str, str, str, str, str]


def _size(model: Path) -> int:
    return sum(file.stat().st_size for file in harness.model_files(model))


def _casts(model: Path) -> str:
    return str(judge.operators(onnx.load(model, load_external_data=False))["Cast"])


def _text_sample(name: str, prompts: list[tuple[str, str]]) -> harness.Arrays:
    tokenizer = Tokenizer.from_file(str(models.path(name).with_name("tokenizer.json")))
    tokenizer.enable_padding(pad_id=0)
    questions, answers = (tokenizer.encode_batch(list(it)) for it in zip(*prompts, strict=True))
    return {
        "input_ids": np.array([it.ids for it in questions]),
        "attention_mask": np.array([it.attention_mask for it in questions]),
        "decoder_input_ids": np.array([[0, *it.ids[:-1]] for it in answers]),
    }


def _samples(name: str) -> list[harness.Arrays]:
    if name == "t5-small":
        return [_text_sample(name, _PROMPTS[:2]), _text_sample(name, _PROMPTS[4:])]
    if name in ("resnet-50", "vit-base", "whisper-tiny"):
        return [models.feeds(name, 1, 1)]
    return [models.feeds(name, 2, 16, "right"), models.feeds(name, 2, 9, "left", seed=1)]


def _compare(name: str, binary: Path, rivals: list[peers.Peer]) -> Iterator[tuple[Row, bool]]:
    """A row per tool, and whether it is free of a missed goal."""
    model = models.path(name)
    reference = harness.Reference(model, _samples(name))
    for peer in [None, *rivals]:
        with harness.scratch(model.parent.parent) as folder:
            output = folder / model.name
            ours: harness.Command = [binary, "optimize", model, "-o", output, "--fp16"]
            tool = peer.label if peer else "onnxmill"
            run = harness.run(peer.command(model, output, _MODELS[name]) if peer else ours)
            if run.failure:
                yield (name, tool, "", "", run.failure), peer is not None
                continue
            share, verdict = _size(output) / _size(model), reference.judge(output)
            met = share <= _SIZE_GOAL and verdict.error <= _ERROR_GOAL and not verdict.problem
            yield (name, tool, f"{share:.1%}", _casts(output), str(verdict)), met or bool(peer)


def _in_true_half(name: str, binary: Path) -> Iterator[tuple[Row, bool]]:
    """Without and with calibration, on an input that is not among the samples."""
    model = models.path(name)
    feeds = _text_sample(name, _PROMPTS[4:])
    expected = harness.session(model, plain=True).run(None, feeds)
    with harness.scratch(model.parent.parent) as folder:
        samples, output = folder / "samples", folder / model.name
        samples.mkdir()
        for index, prompt in enumerate(_PROMPTS[:4]):
            np.savez(samples / f"{index}.npz", allow_pickle=False, **_text_sample(name, [prompt]))
        for flags in ([], ["--calibration", str(samples)]):
            tool = "onnxmill, calibrated" if flags else "onnxmill"
            run = harness.run([binary, "optimize", model, "-o", output, "--fp16", *flags])
            if run.failure:
                yield (name, tool, "", "", run.failure), False
                continue
            with np.errstate(all="ignore"):
                actual = ReferenceEvaluator(onnx.load(output)).run(None, feeds)
            error = max(map(harness.relative_l2, map(np.asarray, actual), expected))
            share = _size(output) / _size(model)
            met = not flags or (share <= _SIZE_GOAL and error <= _ERROR_GOAL)
            yield (name, tool, f"{share:.1%}", _casts(output), f"{error:.1e} in true fp16"), met


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--binary", type=Path, required=True, help="the onnxmill to measure")
    parser.add_argument("--peers", action="store_true", help="also run the other converters")
    parser.add_argument("--only", nargs="+", choices=[*_MODELS, _OVERFLOWING_MODEL])
    options = parser.parse_args()
    if not options.binary.is_file():
        parser.error(f"{options.binary} is missing; run ./bazelw build //cli:onnxmill")
    binary, rivals = options.binary.resolve(), peers.for_jobs("fp16") if options.peers else []

    print(harness.table(["Model", "Tool", "Size", "Casts", "Relative L2"], []))
    all_met = True
    for name in options.only or [*_MODELS, _OVERFLOWING_MODEL]:
        results = _compare(name, binary, rivals) if name in _MODELS else _in_true_half(name, binary)
        for row, met in results:
            print(f"| {' | '.join(row)}{'' if met else ', **missed**'} |", flush=True)
            all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
