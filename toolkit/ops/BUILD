load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("toolkit/ops"))

mill_library(
    name = "runtime_gaps",
    srcs = [
        "runtime_gaps.cc",
        "runtime_gaps.inc",
    ],
    hdrs = ["runtime_gaps.h"],
    deps = ["//toolkit/ir"],
)
