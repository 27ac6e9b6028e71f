"""Runs Python tests of the onnxmill command, with stock onnx and ONNX Runtime as judges."""

def pytest_test(name, srcs, data = [], size = "large", **kwargs):
    """Runs pytest on `srcs`, with the command, //tests/support and //testdata at hand."""
    native.sh_test(
        name = name,
        srcs = ["//tools/testing:pytest.sh"],
        args = ["$(rootpath %s)" % src for src in srcs],
        data = srcs + data + [
            "//:pyproject.toml",
            "//cli:onnxmill",
            "//testdata",
            "//tests/support",
        ],
        size = size,
        **kwargs
    )

def pytest_test_in_both_runtimes(name, **kwargs):
    """As `pytest_test`, and again as `<name>_newest` with the newest onnx and ONNX Runtime."""
    pytest_test(name = name, **kwargs)
    pytest_test(name = name + "_newest", env = {"ONNXMILL_TEST_OVERLAY": "newest"}, **kwargs)
