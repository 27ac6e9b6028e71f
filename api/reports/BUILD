load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("api"))

mill_library(
    name = "report",
    srcs = ["report.cc"],
    hdrs = [
        "rendering.h",
        "report.h",
    ],
    implementation_deps = ["//runtime"],
    deps = [
        "//check/verification",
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
    deps = ["//toolkit/base"],
)

mill_library(
    name = "render",
    srcs = [
        "render_json.cc",
        "render_text.cc",
        "render_verification.cc",
    ],
    hdrs = ["render.h"],
    deps = [
        ":json",
        ":report",
        ":table",
    ],
)

mill_library(
    name = "zoo_report",
    srcs = [
        "zoo_html.cc",
        "zoo_report.cc",
        "zoo_text.cc",
    ],
    hdrs = ["zoo_report.h"],
    implementation_deps = [":html"],
    deps = [":render"],
)

mill_library(
    name = "files",
    srcs = ["files.cc"],
    hdrs = ["files.h"],
    deps = [":zoo_report"],
)

mill_library(
    name = "html",
    srcs = ["html.cc"],
    hdrs = ["html.h"],
    deps = [":table"],
)
