"""Runs the recipes and the walk-through on small exports, and follows the manual's links."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from tests.support import command, exports, judge

DOCS = command.ROOT / "docs"
RECIPES = re.split(r"(?m)^## ", (DOCS / "recipes.md").read_text())[1:]
PAGES = [*DOCS.glob("*.md"), *command.ROOT.glob("*.md")]


def commands(text):
    shell = "".join(re.findall(r"```sh\n(.*?)```", text, re.S)).replace("\\\n", "")
    return [it for it in shell.splitlines() if it.startswith("onnxmill ")]


def run_all(text, name, folder):
    """The export stands in for each model that the page starts from."""
    for place in ("model.onnx", "export/model.onnx", "models/a.onnx"):
        (folder / place).parent.mkdir(exist_ok=True)
        shutil.copyfile(exports.path(name), folder / place)
    (folder / "samples").mkdir()
    session = judge.session(exports.path(name))
    feeds = exports.feeds(session, 1, 16, "right", 0)
    of_tokenizer = feeds.keys() & {"input_ids", "attention_mask", "token_type_ids"}
    np.savez(folder / "samples/0.npz", **{it: feeds[it] for it in of_tokenizer})
    variables = os.environ | {"PATH": f"{command.BINARY.parent}:{os.environ['PATH']}"}
    assert commands(text)
    for line in commands(text):
        done = subprocess.run(line, shell=True, cwd=folder, env=variables, capture_output=True)
        assert done.returncode == 0, (line, done.stderr)


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda it: it.split("\n")[0])
def test_a_recipe(recipe, tmp_path):
    run_all(recipe, "llama" if "--for-generation" in recipe else "bert", tmp_path)


def test_the_walk_through(tmp_path):
    page = (DOCS / "walk-through.md").read_text()
    length = judge.session(exports.path("bert")).get_inputs()[0].shape[1]
    run_all(page.replace("sequence_length=128", f"{length}=16"), "bert", tmp_path)


@pytest.mark.parametrize("name", ["albert", "llama"])
def test_the_page_on_passes(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copyfile(exports.path(name), "model.onnx")
    exec(
        "".join(re.findall(r"```python\n(.*?)```", (DOCS / "own-passes.md").read_text(), re.S)), {}
    )
    command.run("verify", "model.onnx", "out/model.onnx", "--tolerance", 0.02)
    assert "_half" in command.run("inspect", "out/model.onnx", "--json").stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda it: it.name)
def test_links_between_pages(page):
    for path, anchor in re.findall(r"\]\(([\w/.-]*\.md)?(#[\w-]+)?\)", page.read_text()):
        target = page.parent / path if path else page
        if "testdata" in path:
            continue
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
        anchors = {"#" + re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings}
        assert anchor in {"", *anchors}, f"{path}{anchor}"
