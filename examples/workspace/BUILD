load("@onnxmill//rules:defs.bzl", "onnx_optimize", "onnx_regression_test")
load("@rules_cc//cc:defs.bzl", "cc_binary")

onnx_optimize(
    name = "half",
    src = "model.onnxtxt",
    options = ["--fp16"],
)

onnx_regression_test(
    name = "models_test",
    models = [
        "model.onnxtxt",
        ":half",
    ],
)

cc_binary(
    name = "describe",
    srcs = ["describe.cc"],
    deps = ["@onnxmill"],
)

# --@onnxmill//rules:tool=//:installed has the rules run the onnxmill on the PATH.
sh_binary(
    name = "installed",
    srcs = ["installed.sh"],
)
