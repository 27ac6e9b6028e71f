load("//tools:cc.bzl", "mill_library")

mill_library(
    name = "plan",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    precompiled = "proto",
    visibility = [
        "//io:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//io:save_options",
        "//io/read",
        "//toolkit/ops",
    ],
)
