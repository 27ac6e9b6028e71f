load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("check"))

mill_library(
    name = "numpy",
    srcs = [
        "npy.cc",
        "npz.cc",
    ],
    hdrs = [
        "npy.h",
        "npz.h",
    ],
    implementation_deps = [
        "//io:weights",
        "@miniz",
        "@re2",
    ],
    visibility = ["//visibility:private"],
    deps = ["//toolkit/tensor"],
)

mill_library(
    name = "sample",
    srcs = [
        "prompt.cc",
        "prompt.h",
        "sample.cc",
        "sample_files.cc",
    ],
    hdrs = [
        "sample.h",
    ],
    implementation_deps = [
        ":numpy",
        "//check/comparison:numbers",
        "//io:file_system",
        "//toolkit/proto",
    ],
    precompiled = "proto",
    deps = ["//toolkit/pass:runtime"],
)

mill_library(
    name = "sample_search",
    srcs = [
        "coverage.cc",
        "coverage.h",
        "input_spec.cc",
        "input_uses.cc",
        "input_uses.h",
        "sample_search.cc",
        "scenario.h",
        "scenario_sizes.cc",
        "scenario_values.cc",
    ],
    hdrs = [
        "input_spec.h",
        "sample_search.h",
    ],
    implementation_deps = [
        "//check/comparison:compare",
        "//check/comparison:numbers",
        "//check/running:input_sizes",
        "//toolkit/shape",
    ],
    deps = [
        ":sample",
        "//check/pieces:piecewise_session",
    ],
)
