load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("runtime"))

mill_library(
    name = "options",
    hdrs = ["options.h"],
)

mill_library(
    name = "runtime",
    srcs = [
        "library.cc",
        "library.h",
        "onnx_runtime.cc",
        "values.cc",
        "values.h",
    ],
    hdrs = ["onnx_runtime.h"],
    implementation_deps = [
        ":fork_gate",
        "@onnxruntime",
    ],
    deps = [
        ":options",
        "//io",
        "//toolkit/pass:runtime",
    ],
)

mill_library(
    name = "fork_gate",
    srcs = ["fork_gate.cc"],
    hdrs = ["fork_gate.h"],
)
