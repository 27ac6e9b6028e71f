load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "rewrite",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = visible_above("toolkit/rewrite"),
    deps = [
        "//toolkit/ir",
        "//toolkit/shape",
    ],
)
