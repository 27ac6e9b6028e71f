"""--for-generation on the models of tools/models, in onnxruntime-genai. Not in the default run:

tools/models/python --newest -m pytest tests/passes/generation
"""

import pytest

from tests.passes.generation import support
from tests.support import command
from tools import models
from tools.models import catalogue

TEXTS = ["The capital of France is", "Once upon a time, in a village by the sea, there", "1, 2, 3,"]


@pytest.mark.parametrize("name", [it.name for it in catalogue.decoders()])
def test_each_family_from_each_exporter(name, tmp_path):
    folder = support.export_folder(models.path(name), tmp_path / "in")
    command.run("optimize", folder, "-o", tmp_path / "out", "--for-generation", "--verify")
    support.assert_same_tokens_in_genai(models.path(name), tmp_path / "out")


@pytest.mark.parametrize("name", ["gpt2", "smollm2"])
def test_trained_decoders(name, tmp_path):
    from tokenizers import Tokenizer

    source = models.path(name)
    command.run("optimize", source.parent, "-o", tmp_path, "--for-generation", "--verify")
    tokenizer = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    prompts = [tokenizer.encode(text).ids for text in TEXTS]
    support.assert_same_tokens_in_genai(source, tmp_path, prompts, count=32)
    (tmp_path / "model.onnx").unlink()
