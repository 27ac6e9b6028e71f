load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

# Calls to the operating system, other than those on files. A port starts here.
mill_library(
    name = "os",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkopts = ["-ldl"],
    visibility = visible_above("toolkit/base"),
    deps = ["//toolkit/base"],
)
