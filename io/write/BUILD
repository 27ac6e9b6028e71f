load("//tools:cc.bzl", "mill_library")

mill_library(
    name = "write",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    precompiled = "proto",
    visibility = [
        "//io:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//io:folder_survey",
        "//io/plan",
    ],
)
