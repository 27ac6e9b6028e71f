"""The small models of testdata/traps, each of which invites a wrong rewrite. See its README."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from tests.support import command, judge


@dataclass
class Trap:
    name: str
    settings: dict[str, Any]

    def __str__(self) -> str:
        return self.name

    @property
    def args(self) -> list[str]:
        return list(self.settings["args"])

    @property
    def path(self) -> Path:
        return command.TESTDATA / "traps" / self.name / "model.onnxtxt"

    def model(self) -> onnx.ModelProto:
        return onnx.parser.parse_model(self.path.read_text())

    def feeds(self) -> list[dict[str, Any]]:
        return [
            {
                name: np.array(it["data"], it["dtype"]).reshape(it["shape"])
                for name, it in feed.items()
            }
            for feed in self.settings["feeds"]
        ]


def load(*flags: str) -> list[Trap]:
    """The traps that use one of `flags`; without any, those that use no precision flag."""
    paths = sorted((command.TESTDATA / "traps").glob("*/case.json"))
    traps = [Trap(path.parent.name, json.loads(path.read_text())) for path in paths]
    if flags:
        return [trap for trap in traps if set(flags) & set(trap.args)]
    return [
        trap
        for trap in traps
        if not any(it.startswith(("--fp", "--bf", "--int")) for it in trap.args)
    ]


def check(trap: Trap, folder: Path, *more_args: object) -> onnx.ModelProto:
    """Checks what every trap demands, and returns the result."""
    output = folder / "out.onnx"
    report = command.report("optimize", trap.path, "-o", output, *trap.args, *more_args)
    original, result = trap.model(), onnx.load(output)
    onnx.checker.check_model(result, full_check=True)
    assert judge.interface(result) == judge.interface(original)
    if "--opset" in trap.args:
        assert report["after"]["opset"] == int(trap.args[trap.args.index("--opset") + 1])
    assert report["after"]["bytes"] <= trap.settings.get("max_bytes", np.inf)

    after = judge.session(output)
    for feeds in trap.feeds():
        actual = after.run(None, feeds)
        assert all(np.isfinite(it).all() for it in actual)
        if trap.settings.get("random"):
            assert actual[0].any()
            assert not np.array_equal(actual[0], after.run(None, feeds)[0])
    if not trap.settings.get("random"):
        tolerance = trap.settings["tolerance"]
        judge.assert_same_results(original.SerializeToString(), output, trap.feeds(), tolerance)
    return result
