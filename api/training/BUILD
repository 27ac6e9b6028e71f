load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "training",
    srcs = glob(["*.cc"]) + ["models.h"],
    hdrs = ["artifacts.h"],
    implementation_deps = [
        "//api:pass_runner",
        "//api:transform",
        "//api/report:render",
        "//io/checkpoint",
        "//passes/training",
    ],
    visibility = visible_above("api"),
    deps = [
        "//api:options",
        "//api/report:json",
    ],
)
