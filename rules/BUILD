exports_files([
    "BUILD",
    "defs.bzl",
    "regression_test.sh",
])

# The command that the rules run. Name a prebuilt one to spare the compilation.
label_flag(
    name = "tool",
    build_setting_default = "//cli:onnxmill",
    visibility = ["//visibility:public"],
)
