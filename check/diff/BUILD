load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "diff",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = ["//toolkit/kernels:distance"],
    visibility = visible_above("check"),
    deps = ["//toolkit/ir"],
)
