load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("check"))

mill_library(
    name = "options",
    hdrs = ["options.h"],
    deps = ["//runtime:options"],
)
