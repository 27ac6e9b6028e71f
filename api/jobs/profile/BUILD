load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "profile",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//api/jobs:job_files",
        "//api/reports:html",
        "//api/reports:json",
        "//check/running:input_sizes",
        "//check/verification:latency",
        "//toolkit/shape:costs",
        "@re2",
    ],
    visibility = visible_above("api"),
    deps = [
        "//api/options",
        "//api/reports:report",
    ],
)
