load("//tools/testing:pytest.bzl", "pytest_test_in_both_runtimes")

pytest_test_in_both_runtimes(
    name = "quantize_test",
    srcs = glob(["*_test.py"]),
    data = [
        "support.py",
        "//testdata:quantize_cases",
    ],
)
