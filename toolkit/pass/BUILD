load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("toolkit/pass"))

mill_library(
    name = "pass",
    srcs = ["pass.cc"],
    hdrs = [
        "pass.h",
        "pipeline.h",
    ],
    implementation_deps = ["//toolkit/proto:schema"],
    deps = ["//toolkit/rewrite"],
)

mill_library(
    name = "manager",
    srcs = [
        "captures.cc",
        "captures.h",
        "manager.cc",
    ],
    hdrs = ["manager.h"],
    implementation_deps = ["//toolkit/proto:schema"],
    deps = [":pass"],
)

mill_library(
    name = "runtime",
    hdrs = ["runtime.h"],
    deps = ["//toolkit/ir"],
)

mill_library(
    name = "calibration",
    hdrs = ["calibration.h"],
    deps = ["//toolkit/ir"],
)
