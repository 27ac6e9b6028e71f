import pytest

from tests.support import cases, traps


@pytest.mark.parametrize("case", cases.load("simplify"), ids=str)
def test_case(case, tmp_path):
    cases.check(case, tmp_path)


@pytest.mark.parametrize("trap", traps.load(), ids=str)
def test_trap(trap, tmp_path):
    traps.check(trap, tmp_path)
