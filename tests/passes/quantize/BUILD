load("//tools/testing:pytest.bzl", "pytest_test")

pytest_test(
    name = "quantize_test",
    srcs = glob(["*_test.py"]),
    data = [
        "support.py",
        "//testdata:quantize_cases",
    ],
)
