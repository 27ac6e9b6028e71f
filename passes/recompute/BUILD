load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "recompute",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = ["//toolkit/ops"],
    visibility = visible_above("passes"),
    deps = [
        "//passes/training:options",
        "//toolkit/pass",
        "//toolkit/shape:costs",
    ],
)
