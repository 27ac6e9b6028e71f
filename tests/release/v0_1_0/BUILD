# Programs as a user of release 0.1.0 wrote them. They never change.

load("//rules:defs.bzl", "onnx_optimize", "onnx_regression_test")
load("//tools:cc.bzl", "mill_test")
load("//tools/testing:pytest.bzl", "pytest_test")

mill_test(
    name = "library_test",
    srcs = ["library_test.cc"],
    deps = [
        "//:onnxmill",
        "@onnx",
    ],
)

pytest_test(
    name = "module_test",
    srcs = ["module_test.py"],
    data = ["//python"],
)

onnx_optimize(
    name = "optimized",
    src = "//testdata:exports/tiny_resnet.onnx",
    out = "renamed.onnx",
    data = ["model.onnxtxt"],
    external_data = True,
    options = ["--fp16"],
)

onnx_regression_test(
    name = "rules_test",
    baseline = "baseline.json",
    data = ["model.onnxtxt"],
    manifest = "manifest.json",
    models = [":optimized"],
    options = ["--verify=off"],
)
