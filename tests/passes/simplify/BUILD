load("//tools/testing:pytest.bzl", "pytest_test_in_both_runtimes")

pytest_test_in_both_runtimes(
    name = "simplify_test",
    srcs = glob(["*_test.py"]),
    data = ["//testdata:simplify_cases"],
)
