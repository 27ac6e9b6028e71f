load("//tools/testing:pytest.bzl", "pytest_test")

pytest_test(
    name = "opset_test",
    srcs = glob(["*_test.py"]),
    data = ["//testdata:opset_cases"],
)
