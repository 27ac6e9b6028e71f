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
        "//api:cache",
        "//api:job_files",
        "//api:transform",
        "//api/flags",
        "//api/report:files",
        "//check:child",
        "//check:latency",
        "//passes:registry",
        "//toolkit/base:machine",
        "@re2",
    ],
    visibility = visible_above("api"),
    deps = [
        "//api:options",
        "//api/report:zoo_report",
    ],
)
