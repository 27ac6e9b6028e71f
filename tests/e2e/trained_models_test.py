"""Trained models on real sentences. Outside the default run, since it needs the large packages:

./bazelw build //cli:onnxmill && tools/models/python -m pytest tests/e2e/trained_models_test.py
"""

import numpy as np
import onnx
import pytest
from tokenizers import Tokenizer

from tests.support import command, judge
from tools import models

MODES = {"plain": [], "fp16": ["--fp16"], "int8": ["--int8"]}
PARAPHRASES = [
    ("A man is playing the guitar.", "Someone strums a musical instrument."),
    ("The train was two hours late.", "There was a long delay on the railway."),
    ("How do I bake bread?", "What is the recipe for a loaf of sourdough at home?"),
    ("Shares fell sharply on Monday.", "The stock market dropped at the start of the week."),
]
REVIEWS = {
    "A warm, funny and beautifully acted film.": 1,
    "I loved every minute.": 1,
    "It starts slowly, but the ending makes it all worthwhile.": 1,
    "Dull, overlong and badly written.": 0,
    "I wanted my money back.": 0,
    "The cast tries hard, but nothing can save this script.": 0,
}


def encode(name, sentences):
    tokenizer = Tokenizer.from_file(str(models.path(name).with_name("tokenizer.json")))
    tokenizer.enable_padding()
    batch = tokenizer.encode_batch(list(sentences))
    return {
        "input_ids": np.array([it.ids for it in batch]),
        "attention_mask": np.array([it.attention_mask for it in batch]),
        "token_type_ids": np.array([it.type_ids for it in batch]),
    }


def run(path, feeds):
    session = judge.session(path, optimized=True)
    return session.run(None, {it.name: feeds[it.name] for it in session.get_inputs()})[0]


def optimize(name, flags, folder):
    command.run("optimize", models.path(name), "-o", folder / "model.onnx", *flags)
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    return folder / "model.onnx"


@pytest.mark.parametrize(("mode", "cosine"), [("plain", 0.99999), ("fp16", 0.9999), ("int8", 0.97)])
def test_minilm_pairs_paraphrases(mode, cosine, tmp_path):
    feeds = encode("minilm", [sentence for pair in PARAPHRASES for sentence in pair])

    def embed(path):
        pooled = (run(path, feeds) * feeds["attention_mask"][..., None]).sum(axis=1)
        return pooled / np.linalg.norm(pooled, axis=1, keepdims=True)

    ours = embed(optimize("minilm", MODES[mode], tmp_path))
    assert (ours[0::2] @ ours[1::2].T).argmax(axis=1).tolist() == list(range(len(PARAPHRASES)))
    assert (ours * embed(models.path("minilm"))).sum(axis=1).min() >= cosine


@pytest.mark.parametrize("mode", MODES)
def test_distilbert_tells_praise_from_blame(mode, tmp_path):
    result = optimize("distilbert-sst2", MODES[mode], tmp_path)
    logits = run(result, encode("distilbert-sst2", REVIEWS))
    assert logits.argmax(axis=1).tolist() == list(REVIEWS.values())


@pytest.mark.parametrize("name", ["minilm", "distilbert-sst2"])
def test_norms_and_gelus_are_fused_where_the_opset_has_them(name, tmp_path):
    flags = ["--opset", "20"]
    report = command.report("optimize", models.path(name), "-o", tmp_path / "model.onnx", *flags)
    assert report["before"]["operators"]["Erf"] == 6
    fused = report["after"]["operators"]
    assert (fused["LayerNormalization"], fused["Gelu"]) == (13, 6)
    assert not {"ReduceMean", "Erf"} & set(fused)
