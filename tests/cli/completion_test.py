import subprocess

import pytest

from tests.support import command


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("pro", "profile"),
        ("optimize in.onnx --fp1", "--fp16 --fp16-weights"),
        ("optimize in.onnx --target ort-c", "ort-cpu ort-cuda"),
        ("diff a.onnx --fp1", ""),
        ("optimize in.on", ""),
    ],
)
def test_bash(line, expected):
    script = f"""{command.run("completion", "bash").stdout}
    COMP_WORDS=(onnxmill {line}); COMP_CWORD={len(line.split())}
    _onnxmill; echo ${{COMPREPLY[@]}}"""
    assert subprocess.check_output(["bash", "-c", script], text=True).strip() == expected


def test_an_unknown_shell():
    assert "bash, zsh, fish" in command.run("completion", "cmd", status=2).stderr
