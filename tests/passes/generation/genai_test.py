"""Folders from --for-generation, in onnxruntime-genai."""

import json

import pytest

from tests.passes.generation import support
from tests.support import command, exports


def build(folder, *flags, status=0):
    output = folder.with_name("out")
    return output, command.run(
        "optimize", folder, "-o", output, "--for-generation", *flags, status=status
    )


@pytest.mark.parametrize("source", support.EXPORTS, ids=lambda it: it.stem)
def test_generates_the_originals_tokens(source, tmp_path):
    output, _ = build(support.export_folder(source, tmp_path / "in"))
    support.assert_same_tokens_in_genai(source, output)


@pytest.mark.parametrize("flags", ["--fp16", "--int4", "--int8"])
def test_runs_in_another_precision(flags, tmp_path):
    output, _ = build(support.export_folder(exports.path("llama"), tmp_path / "in"), flags)
    support.assert_same_tokens_in_genai(output / "model.onnx", output, support.PROMPTS[:1], 4)


def test_takes_its_settings_from_the_folder(tmp_path):
    folder = support.export_folder(exports.path("llama"), tmp_path / "in", pad_token_id=None)
    (folder / "generation_config.json").write_text('{"eos_token_id": [94, 2], "top_k": 20}')
    (folder / "tokenizer.json").write_text("{}")
    output, done = build(folder)
    config = json.loads((output / "genai_config.json").read_text())
    assert config["search"] == {"past_present_share_buffer": True, "max_length": 64, "top_k": 20}
    wanted = {"context_length": 64, "vocab_size": 96, "eos_token_id": [94, 2], "pad_token_id": 94}
    assert wanted.items() <= config["model"].items()
    assert (output / "tokenizer.json").read_text() == "{}"
    assert f"wrote {output / 'genai_config.json'}" in done.stdout
    support.assert_same_tokens_in_genai(exports.path("llama"), output)


def test_a_model_in_an_onnx_folder_is_configured_above(tmp_path):
    folder = support.export_folder(exports.path("llama"), tmp_path / "in")
    (folder / "onnx").mkdir()
    (folder / "model.onnx").rename(folder / "onnx/model.onnx")
    support.assert_same_tokens_in_genai(exports.path("llama"), build(folder)[0])


def test_a_broken_configuration_is_named(tmp_path):
    folder = support.export_folder(exports.path("llama"), tmp_path / "in")
    (folder / "config.json").write_text("{")
    output, done = build(folder, status=2)
    assert "config.json" in done.stderr
    assert not (output / "model.onnx").exists()


def test_warns_without_a_token_for_the_end(tmp_path):
    folder = support.export_folder(exports.path("llama"), tmp_path / "in")
    (folder / "config.json").unlink()
    assert "add eos_token_id" in build(folder)[1].stderr


def test_a_dry_run_writes_nothing(tmp_path):
    output, _ = build(support.export_folder(exports.path("llama"), tmp_path / "in"), "--dry-run")
    assert not output.exists()
