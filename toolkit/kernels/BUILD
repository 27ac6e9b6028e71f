load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools:layers.bzl", "visible_above")
load(":kernels.bzl", "kernel_library")

package(default_visibility = visible_above("toolkit/kernels"))

cc_library(
    name = "targets",
    hdrs = ["targets.h"],
    deps = ["@highway"],
)

kernel_library(
    name = "kernels",
    srcs = [
        "cast.cc",
        "hash.cc",
        "range.cc",
        "transpose.cc",
    ],
    hdrs = [
        "cast.h",
        "hash.h",
        "range.h",
        "transpose.h",
    ],
    implementation_deps = ["@xxhash"],
)

kernel_library(
    name = "quantize",
    srcs = [
        "quantize.cc",
        "scale_search.cc",
    ],
    hdrs = [
        "quantize.h",
        "scale_search.h",
    ],
)
