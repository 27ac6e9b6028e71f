load("//tools/testing:pytest.bzl", "pytest_test")

pytest_test(
    name = "simplify_test",
    srcs = glob(["*_test.py"]),
    data = ["//testdata:simplify_cases"],
)
