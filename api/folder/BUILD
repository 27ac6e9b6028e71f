load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "folder",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//api:transform",
        "//api/report:files",
        "//api/report:render",
        "//io:folder",
    ],
    visibility = visible_above("api"),
    deps = [
        "//api:options",
        "//api/report",
        "//api/report:json",
    ],
)
