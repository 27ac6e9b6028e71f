load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("check"))

mill_library(
    name = "numbers",
    srcs = ["numbers.cc"],
    hdrs = ["numbers.h"],
    deps = ["//toolkit/tensor"],
)

mill_library(
    name = "difference",
    srcs = ["difference.cc"],
    hdrs = ["difference.h"],
)

mill_library(
    name = "compare",
    srcs = [
        "compare.cc",
        "padding.cc",
        "parts.cc",
        "parts.h",
        "rows.cc",
    ],
    hdrs = [
        "compare.h",
        "padding.h",
        "rows.h",
    ],
    implementation_deps = [
        ":numbers",
        "//toolkit/ops",
    ],
    deps = [
        ":difference",
        "//toolkit/pass:runtime",
    ],
)
