load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "zoo",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["zoo.h"],
    ),
    hdrs = ["zoo.h"],
    implementation_deps = [
        "//api/jobs:cache",
        "//api/jobs:job_files",
        "//api/jobs:transform",
        "//api/options:flags",
        "//api/reports:files",
        "//check/verification:latency",
        "//passes:registry",
        "//toolkit/base:machine",
        "//toolkit/base/os",
        "@re2",
    ],
    visibility = visible_above("api"),
    deps = [
        "//api/options",
        "//api/reports:zoo_report",
    ],
)
