load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("check"))

mill_library(
    name = "options",
    hdrs = ["options.h"],
    deps = ["//runtime:options"],
)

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
        "numbers.cc",
        "sample.cc",
        "sample_files.cc",
    ],
    hdrs = [
        "numbers.h",
        "sample.h",
    ],
    implementation_deps = [
        ":numpy",
        "//io:file_system",
        "//toolkit/proto",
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
    deps = [
        ":verification",
        "//toolkit/pass:runtime",
    ],
)

mill_library(
    name = "spill_store",
    srcs = ["spill_store.cc"],
    hdrs = ["spill_store.h"],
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
        ":runnable",
        ":sample",
        ":spill_store",
    ],
    deps = [
        "//runtime",
        "//toolkit/pass:calibration",
    ],
)

mill_library(
    name = "verification",
    srcs = ["difference.cc"],
    hdrs = [
        "difference.h",
        "verification.h",
    ],
)

mill_library(
    name = "child",
    srcs = ["child.cc"],
    hdrs = ["child.h"],
    implementation_deps = ["//runtime:fork_gate"],
    deps = ["//toolkit/base"],
)

mill_library(
    name = "sample_search",
    srcs = [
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
        ":compare",
        "//toolkit/shape",
    ],
    deps = [
        ":sample",
        "//runtime",
    ],
)

mill_library(
    name = "model_traits",
    srcs = ["model_traits.cc"],
    hdrs = ["model_traits.h"],
    implementation_deps = ["//passes:accuracy_level"],
    deps = ["//toolkit/ir"],
)

mill_library(
    name = "runnable",
    srcs = ["runnable.cc"],
    hdrs = ["runnable.h"],
    implementation_deps = [
        ":model_traits",
        "//passes:registry",
        "//toolkit/pass:manager",
    ],
    deps = ["//runtime"],
)

mill_library(
    name = "verifier",
    srcs = [
        "interface.cc",
        "interface.h",
        "load_check.cc",
        "load_check.h",
        "verifier_judge.cc",
        "verifier_record.cc",
    ],
    hdrs = ["verifier.h"],
    implementation_deps = [
        ":child",
        ":compare",
        ":sample_search",
    ],
    deps = [
        ":model_traits",
        ":options",
        ":runnable",
        ":sample",
        ":spill_store",
        ":verification",
    ],
)

mill_library(
    name = "blame",
    srcs = [
        "blame.cc",
        "divergence.cc",
        "divergence.h",
        "reproducer.cc",
        "reproducer.h",
    ],
    hdrs = ["blame.h"],
    implementation_deps = [
        ":compare",
        ":probe",
        "//io",
        "//toolkit/shape",
    ],
    deps = [":verifier"],
)

mill_library(
    name = "latency",
    srcs = ["latency.cc"],
    hdrs = ["latency.h"],
    implementation_deps = [
        ":verifier",
        "//io",
    ],
    deps = [
        ":options",
        "//runtime",
    ],
)
