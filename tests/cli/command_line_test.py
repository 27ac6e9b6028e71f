import os
import pty
import subprocess

import onnx
import pytest

from tests.support import command
from tools import passes_page

MODEL = command.TESTDATA / "exports" / "tiny_bert.onnx"


def with_variables(**variables):
    return {"env": os.environ | variables}


def test_optimize_ends_with_a_table(tmp_path):
    output = tmp_path / "new" / "folder" / "model.onnx"
    result = command.run("optimize", MODEL, "-o", output)
    counts = [str(len(onnx.load(path).graph.node)) for path in (MODEL, output)]
    assert ["all", "nodes", *counts] in [line.split() for line in result.stdout.splitlines()]
    assert f"wrote {output} ({output.stat().st_size} bytes)" in result.stdout
    assert "peak memory" in result.stdout
    assert result.stderr == ""


def test_convert_changes_nothing_unasked(tmp_path):
    assert command.report("convert", MODEL, "-o", tmp_path / "model.onnx")["passes"] == []
    assert onnx.load(tmp_path / "model.onnx") == onnx.load(MODEL)


def test_passes_and_skip_choose_what_runs(tmp_path):
    def names(*flags):
        report = command.report("optimize", MODEL, "-o", tmp_path / "model.onnx", *flags)
        return {it["name"] for it in report["passes"]}

    listed = {it["name"] for it in command.report("passes")["passes"]}
    assert {"fold-constants", "fold-shapes"} <= names() <= listed
    assert names("--skip", "^fold") == {it for it in names() if not it.startswith("fold")}
    chosen = names("--passes", "prepare,fold-shapes")
    assert {"lift-constants", "fold-shapes"} <= chosen
    assert "fold-constants" not in chosen


def test_the_manual_lists_the_registry():
    page = (command.ROOT / "docs/passes.md").read_text()
    assert page == passes_page.render(command.report("passes")), passes_page.__doc__


def test_dumps_hold_the_graph_without_the_weights(tmp_path):
    dumps = tmp_path / "dumps"
    flags = ["--dump-dir", dumps, "--dump-prefix", "bert-", "--passes", "lift-constants"]
    command.run("optimize", MODEL, "-o", tmp_path / "model.onnx", *flags)
    before, after = dumps / "bert-000-input.onnxtxt", dumps / "bert-001-lift-constants.onnxtxt"
    assert "= Constant <" in before.read_text()
    assert "= Constant <" not in after.read_text()
    assert "MatMul" in after.read_text()
    assert after.stat().st_size < MODEL.stat().st_size / 2


def test_a_flag_wins_over_its_variable(tmp_path):
    arguments = ["optimize", MODEL, "-o", tmp_path / "model.onnx"]
    chatty = with_variables(ONNXMILL_LOG_LEVEL="info")
    assert "lift-constants" in command.run(*arguments, **chatty).stderr
    assert command.run(*arguments, "--log-level", "error", **chatty).stderr == ""
    command.run(*arguments, "--threads", "1", **with_variables(ONNXMILL_THREADS="many"))


@pytest.mark.parametrize("variable", ["THREADS", "MAX_MEMORY", "LOG_LEVEL", "JSON", "TARGET"])
def test_a_bad_variable_is_named(variable, tmp_path):
    bad = with_variables(**{f"ONNXMILL_{variable}": "lots"})
    result = command.run("optimize", MODEL, "-o", tmp_path / "model.onnx", status=2, **bad)
    assert f"ONNXMILL_{variable}: 'lots'" in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--frobnicate"], "--frobnicate"),
        (["--threads", "0"], "--threads: '0'"),
        (["--max-memory", "12 furlongs"], "--max-memory"),
        (["--target", "tpu"], "onnx, ort-cpu, ort-cuda"),
        (["--passes", "magic"], "'magic'"),
        (["--skip", "("], "not a regular expression"),
        (["--skip", "magic"], "matches no pass"),
        (["--opset", "18", "--skip", "opset"], "that --opset needs"),
    ],
)
def test_wrong_usage_is_one_line_and_writes_nothing(flags, message, tmp_path):
    result = command.run("optimize", MODEL, "-o", tmp_path / "out" / "m.onnx", *flags, status=2)
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert not any(tmp_path.iterdir())


def test_a_terminal_gets_a_progress_bar(tmp_path):
    screen, terminal = pty.openpty()
    arguments = [command.BINARY, "optimize", MODEL, "-o", tmp_path / "model.onnx"]
    subprocess.run(arguments, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    os.close(terminal)
    assert b"####] 100%" in os.read(screen, 1 << 16)
    os.close(screen)


def test_an_output_without_its_flag_gets_the_spelling(tmp_path):
    assert "IN -o OUT" in command.run("optimize", MODEL, tmp_path / "out.onnx", status=2).stderr


def test_an_unknown_command_gets_the_list():
    assert "the commands are optimize, convert" in command.run("optimise", status=2).stderr
