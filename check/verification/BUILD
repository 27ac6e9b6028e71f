load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("check"))

mill_library(
    name = "verification",
    hdrs = ["verification.h"],
    deps = ["//check/comparison:difference"],
)

mill_library(
    name = "limits",
    srcs = ["limits.cc"],
    hdrs = ["limits.h"],
    implementation_deps = ["@abseil-cpp"],
    deps = ["//check/comparison:difference"],
)

mill_library(
    name = "watch",
    srcs = ["watch.cc"],
    hdrs = ["watch.h"],
    implementation_deps = [
        "//check/running:probe",
        "//check/running:runnable",
    ],
    deps = [
        "//check/samples:sample",
        "//runtime",
    ],
)

mill_library(
    name = "reruns",
    srcs = ["reruns.cc"],
    hdrs = ["reruns.h"],
    implementation_deps = [
        "//check/comparison:compare",
        "//check/comparison:numbers",
        "//check/running:runnable",
        "//toolkit/ops",
        "//toolkit/rewrite",
        "//toolkit/shape",
    ],
    deps = [
        "//check/samples:sample",
        "//runtime:spill_store",
    ],
)

mill_library(
    name = "reach",
    srcs = ["reach.cc"],
    hdrs = ["reach.h"],
    implementation_deps = [
        "//check/running:probe",
        "//check/running:runnable",
        "//toolkit/ops",
    ],
    deps = [
        "//check/samples:sample",
        "//runtime",
    ],
)

mill_library(
    name = "stepwise",
    srcs = [
        "step_formats.cc",
        "stepwise.cc",
    ],
    hdrs = [
        "step_formats.h",
        "stepwise.h",
    ],
    implementation_deps = [
        ":watch",
        "//check/comparison:compare",
        "//toolkit/ops",
        "//toolkit/shape",
    ],
    deps = [
        ":limits",
        "//check/samples:sample",
        "//runtime",
    ],
)

mill_library(
    name = "verifier",
    srcs = [
        "generation.cc",
        "generation.h",
        "load_check.cc",
        "load_check.h",
        "verifier_generation.cc",
        "verifier_judge.cc",
        "verifier_reconsider.cc",
        "verifier_record.cc",
    ],
    hdrs = ["verifier.h"],
    implementation_deps = [
        ":interface",
        ":reach",
        "//check/comparison:numbers",
        "//check/pieces:cutter",
        "//check/samples:sample_search",
        "//passes/generation",
    ],
    deps = [
        ":limits",
        ":reruns",
        ":stepwise",
        ":verification",
        "//check:options",
        "//check/comparison:compare",
        "//check/running:model_traits",
        "//check/running:runnable",
        "//check/samples:sample",
        "//runtime:spill_store",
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
        ":watch",
        "//check/comparison:compare",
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
        "//check:options",
        "//check/samples:sample",
        "//runtime",
    ],
)

mill_library(
    name = "interface",
    srcs = ["interface.cc"],
    hdrs = ["interface.h"],
    implementation_deps = ["//check/samples:sample"],
    deps = ["//toolkit/ir"],
)
