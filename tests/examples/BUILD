load("//tools/testing:pytest.bzl", "pytest_test")

pytest_test(
    name = "examples_test",
    srcs = ["examples_test.py"],
    data = [
        "//:README.md",
        "//examples:custom_pass",
        "//examples:custom_pass.cc",
        "//examples:safetensors_converter",
        "//python",
    ],
)

# It starts a Bazel of its own on the checkout, so it can't be sandboxed.
pytest_test(
    name = "workspace_test",
    srcs = ["workspace_test.py"],
    data = [
        "//:WORKSPACE",
        "//rules:BUILD",
        "//rules:defs.bzl",
        "//rules:regression_test.sh",
    ],
    tags = ["no-sandbox"],
)
