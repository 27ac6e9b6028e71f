"""--target qnn, on Qualcomm's backend as it runs on an x86 CPU, with fall-back forbidden."""

import pytest

from tests.runtimes import checks
from tests.support import exports, judge


@pytest.mark.parametrize(("bits", "tolerance"), [(16, 0.03), (8, 0.25)])
@pytest.mark.parametrize("name", ["albert", "bert", "resnet", "vit"])
def test_export(name, bits, tolerance, tmp_path):
    session = judge.session(exports.path(name))
    samples = [exports.feeds(session, 2, 8, padding, 0) for padding in ("right", "none")]
    assert checks.check_on_qnn(exports.path(name), samples, bits, tmp_path) < tolerance
