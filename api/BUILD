load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("api"))

mill_library(
    name = "version",
    srcs = ["version.cc"],
    hdrs = ["version.h"],
    implementation_deps = [
        "//runtime",
        "@onnx",
    ],
)

exports_files(["version.h"])
