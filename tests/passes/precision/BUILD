load("//tools/testing:pytest.bzl", "pytest_test")

pytest_test(
    name = "precision_test",
    srcs = glob(["*_test.py"]),
    data = [
        "support.py",
        "//testdata:precision_cases",
    ],
)
