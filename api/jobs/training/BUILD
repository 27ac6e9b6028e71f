load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "training",
    srcs = glob(["*.cc"]) + ["models.h"],
    hdrs = ["artifacts.h"],
    implementation_deps = [
        "//api/jobs:pass_runner",
        "//api/jobs:transform",
        "//api/reports:render",
        "//io/checkpoint",
        "//passes/training",
        "//passes/training:cluster_choices",
    ],
    visibility = visible_above("api"),
    deps = [
        "//api/options",
        "//api/reports:json",
        "//passes/recompute",
    ],
)
