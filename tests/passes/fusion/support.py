"""What the tests of fusion share."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from tests.support import cases, command, judge

TARGETS = {"onnx": "--opset 23", "ort-cpu": "--target ort-cpu", "ort-cuda": "--target ort-cuda"}
# Nodes that are left over where a block was missed.
_UNFUSED = ("Softmax", "ReduceMean", "Erf", "IsNaN")
# The batch, the new tokens, the side of the padding and the cached tokens.
SHAPES = [(1, 1, "none", 5), (3, 6, "right", 0), (2, 7, "left", 0), (2, 3, "left", 4)]


def check_text(text: str, folder: Path, **directives: str) -> onnx.ModelProto:
    """Checks a graph as a case of tests.support.cases; `feed` may have several lines."""
    listed = [(key, line) for key, value in directives.items() for line in value.splitlines()]
    result = cases.check(cases.Case("", text, listed), folder)
    assert result
    return result


def attention_count(operators: Counter[str]) -> int:
    return operators["Attention"] + operators["MultiHeadAttention"]


def fuse_whole(source: Path, output: Path, target: str, routers: int = 0) -> Counter[str]:
    """Optimizes an export, checks that no block is left, and returns the operators. The Softmax
    nodes that are `routers` of experts stay."""
    command.run("optimize", source, "-o", output, *TARGETS[target].split())
    before = judge.operators(onnx.load(source, load_external_data=False))
    after = judge.operators(onnx.load(output, load_external_data=False))
    assert attention_count(after) == before["Softmax"] - routers, after
    assert sum(after[name] for name in _UNFUSED) == routers, after
    # ONNX Runtime puts this one in the standard domain, where the checker does not know it.
    if not after["SimplifiedLayerNormalization"]:
        onnx.checker.check_model(output, full_check=True)
    return after


def _without_padding(array: Any, mask: Any) -> Any:
    """Zeroes the padded positions of a sequence or of a cache."""
    if array.ndim == 4 and array.shape[2] == mask.shape[1]:
        return array * mask[:, None, :, None]
    if array.ndim == 3 and array.shape[0] == mask.shape[0] and array.shape[1] <= mask.shape[1]:
        return array * mask[:, -array.shape[1] :, None]
    return array


def assert_agree(
    actual: Any, expected: Any, feeds: Mapping[str, Any], causal: bool, tolerance: float = 1e-4
) -> None:
    """Runs two sessions. In a causal model, padding on the left sees nothing, and need only stay
    finite."""
    feeds = {it.name: feeds[it.name] for it in expected.get_inputs()}
    results = [actual.run(None, feeds), expected.run(None, feeds)]
    assert all(np.isfinite(array).all() for array in results[0])
    if causal and "attention_mask" in feeds:
        seeing = (feeds["attention_mask"].cumsum(1) > 0).astype(np.float32)
        results = [[_without_padding(array, seeing) for array in arrays] for arrays in results]
    judge.assert_close(results[0], results[1], tolerance)
