load("//tools/testing:pytest.bzl", "pytest_test")

pytest_test(
    name = "manual_test",
    srcs = ["manual_test.py"],
    data = [
        "//:CHANGELOG.md",
        "//:CONTRIBUTING.md",
        "//:README.md",
        "//docs",
        "//python",
    ],
)
