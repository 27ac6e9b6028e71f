load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "tensor",
    srcs = glob(
        ["*.cc"],
        exclude = ["quantized*"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["quantized*"],
    ),
    visibility = visible_above("toolkit/tensor"),
    deps = [
        "//toolkit/base",
        "//toolkit/kernels",
    ],
)

mill_library(
    name = "quantized",
    srcs = glob(["quantized*.cc"]),
    hdrs = glob(["quantized*.h"]),
    implementation_deps = ["//toolkit/kernels:quantize"],
    visibility = visible_above("toolkit/tensor"),
    deps = [
        ":tensor",
        "//toolkit/base",
    ],
)
