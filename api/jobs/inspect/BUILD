load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "inspect",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//api/reports:table",
        "//io:folder",
        "//io:footprint",
        "//io/checkpoint",
        "//passes:selection",
    ],
    visibility = visible_above("api"),
    deps = [
        "//api/jobs:obstacles",
        "//api/options",
        "//api/reports:json",
        "//api/reports:report",
    ],
)
