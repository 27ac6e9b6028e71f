"""The models of tools/models, which are built on first use, in WebGPU, OpenVINO and QNN. Not in the
default run:

tools/models/python --newest -m pytest tests/runtimes/catalogue_test.py
"""

import pytest

from tests.runtimes import checks
from tools import models

EXPORTS = models.names("tiny", "held-out", "dynamic")
_FOR_NPU = ("bert", "distilbert", "roberta", "vit", "resnet")
# The batch, the new tokens, the side of the padding and the cached tokens.
_SHAPES = [(2, 6, "right", 0), (2, 3, "left", 4)]


@pytest.mark.parametrize("precision", checks.PRECISIONS)
@pytest.mark.parametrize("target", ["ort-web", "openvino"])
@pytest.mark.parametrize("name", EXPORTS)
def test_export(name, target, precision, tmp_path, request):
    if (name, target) == ("tiny-deberta-eager-script-tf5", "ort-web"):
        reason = "WebGPU loses the integer result of an If, in the original too"
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    runs = [
        models.feeds(name, batch, 1 if past and "merged" in name else length, padding, past)
        for batch, length, padding, past in _SHAPES
    ]
    checks.check(models.path(name), runs, target, precision, tmp_path)


@pytest.mark.parametrize(
    "name", [*(it for it in EXPORTS if it.split("-")[1] in _FOR_NPU), *models.names("npu")]
)
def test_runs_wholly_on_qnn(name, tmp_path):
    samples = [models.feeds(name, 2, 16, "right", seed=seed) for seed in range(3)]
    assert checks.check_on_qnn(models.path(name), samples, 16, tmp_path) < 0.05
