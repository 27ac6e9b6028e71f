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
        "temporary_folder.cc",
    ],
    hdrs = [
        "endings.h",
        "file_system.h",
        "temporary_folder.h",
    ],
    deps = ["//toolkit/base"],
)

mill_library(
    name = "save_options",
    srcs = ["save_options.cc"],
    hdrs = [
        "save_options.h",
        "source_file.h",
    ],
    deps = [":file_system"],
)

mill_library(
    name = "folder_survey",
    srcs = ["folder_survey.cc"],
    hdrs = ["folder_survey.h"],
    implementation_deps = ["//io/read"],
    deps = [":file_system"],
)

mill_library(
    name = "io",
    srcs = [
        "load.cc",
        "save.cc",
        "stage.cc",
        "text.cc",
    ],
    hdrs = [
        "load.h",
        "save.h",
        "stage.h",
        "text.h",
    ],
    implementation_deps = ["//io/write"],
    precompiled = "proto",
    deps = [
        ":save_options",
        "//toolkit/ir",
    ],
)

mill_library(
    name = "footprint",
    srcs = ["footprint.cc"],
    hdrs = ["footprint.h"],
    implementation_deps = ["//io/metadata"],
    precompiled = "proto",
    deps = ["//toolkit/ir"],
)

mill_library(
    name = "folder",
    srcs = ["folder.cc"],
    hdrs = ["folder.h"],
    implementation_deps = ["//io/write"],
    precompiled = "proto",
    deps = [":file_system"],
)

mill_library(
    name = "weights",
    srcs = ["weights.cc"],
    hdrs = ["weights.h"],
    implementation_deps = ["//io/read"],
    precompiled = "proto",
    deps = [
        ":save_options",
        "//toolkit/ir",
    ],
)
