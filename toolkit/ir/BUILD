load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "ir",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = visible_above("toolkit/ir"),
    deps = [
        "//toolkit/base",
        "//toolkit/tensor",
    ],
)
