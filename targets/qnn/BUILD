load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "qnn",
    srcs = glob([
        "*.cc",
        "*.inc",
    ]),
    hdrs = glob(["*.h"]),
    implementation_deps = ["//toolkit/ops"],
    visibility = visible_above("targets"),
    deps = ["//targets/ort"],
)
