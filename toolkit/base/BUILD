load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "machine",
    srcs = ["machine.cc"],
    hdrs = ["machine.h"],
    visibility = visible_above("toolkit/base"),
    deps = ["@abseil-cpp"],
)

mill_library(
    name = "base",
    srcs = glob(
        ["*.cc"],
        exclude = ["machine.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["machine.h"],
    ),
    implementation_deps = [":machine"],
    linkopts = ["-pthread"],
    visibility = visible_above("toolkit/base"),
    deps = ["@abseil-cpp"],
)
