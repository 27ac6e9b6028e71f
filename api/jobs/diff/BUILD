load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "diff",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//api/jobs:job_files",
        "//api/reports:html",
        "//api/reports:render",
        "//check/verification:interface",
    ],
    visibility = visible_above("api"),
    deps = [
        "//api/options",
        "//api/reports:report",
        "//check/diff",
    ],
)
