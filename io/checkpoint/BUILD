load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "checkpoint",
    srcs = glob(["*.cc"]) + [
        "format.h",
        "old_checkpoint.h",
        "plan.h",
    ],
    hdrs = ["checkpoint.h"],
    implementation_deps = [
        "//io/write",
        "@flatbuffers",
    ],
    precompiled = "proto",
    visibility = visible_above(
        "io",
        but = ["passes"],
    ),
    deps = [
        "//io",
        "//toolkit/pass:runtime",
    ],
)
