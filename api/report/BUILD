load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("api"))

mill_library(
    name = "report",
    srcs = ["report.cc"],
    hdrs = ["report.h"],
    deps = [
        "//io",
        "//toolkit/pass:manager",
    ],
)

mill_library(
    name = "table",
    srcs = ["table.cc"],
    hdrs = ["table.h"],
    deps = ["//toolkit/base"],
)

mill_library(
    name = "json",
    srcs = ["json.cc"],
    hdrs = ["json.h"],
    implementation_deps = ["@nlohmann_json"],
)

mill_library(
    name = "render",
    srcs = [
        "render_json.cc",
        "render_text.cc",
    ],
    hdrs = ["render.h"],
    deps = [
        ":json",
        ":report",
        ":table",
    ],
)
