import pytest

from tests.support import cases


@pytest.mark.parametrize("case", cases.load("fusion"), ids=str)
def test_case(case, tmp_path):
    cases.check(case, tmp_path)
