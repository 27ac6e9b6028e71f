load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("passes"))

mill_library(
    name = "options",
    hdrs = ["options.h"],
)

mill_library(
    name = "edit",
    srcs = ["family.cc"],
    hdrs = ["family.h"],
    deps = [
        ":options",
        "//passes:family",
    ],
)
