load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("check"))

mill_library(
    name = "cutter",
    srcs = [
        "cutter.cc",
        "memory_estimate.cc",
        "plan.cc",
        "running_order.cc",
    ],
    hdrs = [
        "cutter.h",
        "memory_estimate.h",
        "plan.h",
        "running_order.h",
    ],
    implementation_deps = ["//targets/ort"],
    deps = ["//check/running:input_sizes"],
)

mill_library(
    name = "piecewise_session",
    srcs = [
        "partial_runs.cc",
        "piecewise_session.cc",
    ],
    hdrs = [
        "partial_runs.h",
        "piecewise_session.h",
    ],
    deps = [
        ":cutter",
        "//runtime",
        "//runtime:spill_store",
    ],
)
