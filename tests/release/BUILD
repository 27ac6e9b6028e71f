load("//tools/testing:pytest.bzl", "pytest_test")

pytest_test(
    name = "release_test",
    srcs = ["release_test.py"],
    data = [
        "inputs.py",
        "jobs.py",
        "surface.py",
        "//python",
        "//rules:defs.bzl",
    ],
)
