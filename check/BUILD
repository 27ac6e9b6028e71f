load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("check"))

mill_library(
    name = "options",
    hdrs = ["options.h"],
    deps = ["//runtime:options"],
)

mill_library(
    name = "sample",
    srcs = [
        "npz.cc",
        "npz.h",
        "numbers.cc",
        "sample.cc",
        "sample_files.cc",
    ],
    hdrs = [
        "numbers.h",
        "sample.h",
    ],
    implementation_deps = [
        "//io:file_system",
        "//toolkit/proto",
        "@re2",
        "@zlib",
    ],
    precompiled = "proto",
    deps = ["//toolkit/pass:runtime"],
)

mill_library(
    name = "compare",
    srcs = [
        "compare.cc",
        "padding.cc",
    ],
    hdrs = [
        "compare.h",
        "padding.h",
    ],
    implementation_deps = [":sample"],
    deps = ["//toolkit/pass:runtime"],
)

mill_library(
    name = "shelf",
    srcs = ["shelf.cc"],
    hdrs = ["shelf.h"],
    implementation_deps = ["//io:file_system"],
    deps = ["//runtime"],
)

mill_library(
    name = "probe",
    srcs = ["probe.cc"],
    hdrs = ["probe.h"],
    implementation_deps = ["//toolkit/shape"],
    deps = ["//toolkit/ir"],
)

mill_library(
    name = "calibration",
    srcs = ["calibration.cc"],
    hdrs = ["calibration.h"],
    implementation_deps = [
        ":compare",
        ":probe",
        ":sample",
        ":shelf",
    ],
    deps = [
        "//runtime",
        "//toolkit/pass:calibration",
    ],
)
