load("//tools:cc.bzl", "mill_binary")
load("//tools/testing:pytest.bzl", "pytest_test")

pytest_test(
    name = "examples_test",
    srcs = [
        "examples_test.py",
        "passes_test.py",
    ],
    data = [
        ":pixel_shuffle_with_a_fault",
        "//:README.md",
        "//examples:builtin_passes",
        "//examples:custom_pass",
        "//examples:custom_pass.cc",
        "//examples:pixel_shuffle",
        "//examples:pixel_shuffle.py",
        "//examples:safetensors_converter",
        "//python",
        "//testdata:simplify_cases",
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

# The other mode of DepthToSpace gives the same shape, and other numbers.
genrule(
    name = "plant_a_fault",
    srcs = ["//examples:pixel_shuffle.cc"],
    outs = ["pixel_shuffle_with_a_fault.cc"],
    cmd = "sed s/CRD/DCR/ $< >$@",
)

mill_binary(
    name = "pixel_shuffle_with_a_fault",
    srcs = ["pixel_shuffle_with_a_fault.cc"],
    deps = ["//:onnxmill"],
)
