load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("targets"))

mill_library(
    name = "standard",
    srcs = ["standard.cc"],
    hdrs = ["standard.h"],
    deps = [
        "//passes:family",
        "//passes/fusion",
        "//passes/precision",
        "//passes/quantize",
    ],
)

mill_library(
    name = "targets",
    srcs = ["targets.cc"],
    hdrs = ["targets.h"],
    implementation_deps = [
        "//targets/onnx",
        "//targets/openvino",
        "//targets/ort",
        "//targets/ort_web",
        "//targets/qnn",
    ],
    deps = ["//passes:family"],
)
