load("//tools/testing:pytest.bzl", "pytest_test_in_both_runtimes")

pytest_test_in_both_runtimes(
    name = "opset_test",
    srcs = glob(["*_test.py"]),
    data = ["//testdata:opset_cases"],
)
