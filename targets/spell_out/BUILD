load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "spell_out",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//passes/fusion",
        "//passes/opset:convert",
        "//toolkit/ops",
        "//toolkit/tensor:quantized",
    ],
    visibility = visible_above("targets"),
    deps = ["//passes:family"],
)
