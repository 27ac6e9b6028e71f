"""The table of operators against the releases of onnx and ONNX Runtime that onnxmill links."""

import onnx
import pytest

from tests.support import operator_table
from tools import runtime_schemas


def test_every_standard_operator_is_described():
    standard = {("", it.name) for it in onnx.defs.get_all_schemas() if it.domain == ""}
    assert standard - operator_table.described() == set()


def test_the_schemas_of_the_runtime_are_current():
    assert runtime_schemas.PATH.read_text() == runtime_schemas.render(), runtime_schemas.__doc__


def test_a_pass_may_not_make_an_undescribed_operator():
    def model(operator):
        return onnx.parser.parse_model(
            f'<opset_import: ["" : 17]> g (float x) => (float y) {{ y = {operator} (x) }}'
        )

    check = operator_table.assert_new_operators_are_described
    check(model("Relu"), model("com.microsoft.FastGelu"))
    with pytest.raises(AssertionError, match="Inverse"):
        check(model("Relu"), model("com.microsoft.Inverse"))
