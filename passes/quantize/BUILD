load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("passes"))

mill_library(
    name = "options",
    hdrs = ["options.h"],
    deps = ["@abseil-cpp"],
)

mill_library(
    name = "quantize",
    srcs = glob(["*.cc"]),
    hdrs = glob(
        ["*.h"],
        exclude = ["options.h"],
    ),
    implementation_deps = [
        "//passes:known_opset",
        "//passes:selection",
        "//passes/opset:convert",
        "//toolkit/kernels:compensation",
        "//toolkit/pass:calibration",
        "//toolkit/pass:manager",
    ],
    deps = [
        ":options",
        "//passes:family",
        "//toolkit/tensor:quantized",
    ],
)
