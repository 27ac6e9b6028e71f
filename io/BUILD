load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above(
    "io",
    but = ["passes"],
))

mill_library(
    name = "file_system",
    srcs = [
        "file_system.cc",
        "posix_file_system.cc",
    ],
    hdrs = ["file_system.h"],
    deps = ["//toolkit/base"],
)

mill_library(
    name = "io",
    srcs = ["first_version.cc"],
    hdrs = [
        "load.h",
        "save.h",
        "stage.h",
        "text.h",
    ],
    implementation_deps = ["//toolkit/proto"],
    precompiled = "proto",
    deps = [
        ":file_system",
        "//toolkit/ir",
    ],
)
