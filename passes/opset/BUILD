load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("passes"))

mill_library(
    name = "opset",
    srcs = ["family.cc"],
    hdrs = ["family.h"],
    deps = ["//passes:family"],
)
