import pytest

from tests.passes.precision import support
from tests.support import judge, traps


@pytest.mark.parametrize("trap", traps.load("--fp16"), ids=str)
def test_trap(trap, tmp_path):
    result = traps.check(trap, tmp_path)
    if kept := trap.settings.get("kept"):
        assert set(kept) == set(support.operators_in(result, support.FLOAT))
    else:
        assert {"Conv", "Gemm", "MatMul"} & set(support.operators_in(result, support.FLOAT16))
    fused = judge.session(result.SerializeToString(), optimized=True)
    original = judge.session(trap.model().SerializeToString())
    for feeds in trap.feeds():
        for actual in (fused.run(None, feeds), support.run_in_true_half(result, feeds)):
            judge.assert_close(actual, original.run(None, feeds), trap.settings["tolerance"])
