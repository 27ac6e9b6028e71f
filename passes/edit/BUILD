load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("passes"))

mill_library(
    name = "options",
    hdrs = ["options.h"],
)

mill_library(
    name = "edit",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = ["//passes/opset:ir_version"],
    deps = [
        ":options",
        "//passes:family",
    ],
)
