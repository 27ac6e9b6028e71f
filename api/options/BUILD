load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("api"))

mill_library(
    name = "options",
    srcs = ["options.cc"],
    hdrs = ["options.h"],
    deps = [
        "//check:options",
        "//io",
        "//passes:options",
        "//passes/training:options",
        "//targets",
        "//toolkit/pass",
    ],
)

mill_library(
    name = "flag",
    hdrs = ["flag.h"],
    deps = ["@abseil-cpp"],
)

mill_library(
    name = "flags",
    srcs = glob(
        ["*.cc"],
        exclude = ["options.cc"],
    ) + ["table.h"],
    hdrs = ["flags.h"],
    implementation_deps = [
        "//passes/training:cluster_choices",
        "@re2",
    ],
    deps = [
        ":flag",
        ":options",
    ],
)
