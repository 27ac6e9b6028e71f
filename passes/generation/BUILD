load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("passes"))

mill_library(
    name = "options",
    hdrs = ["options.h"],
)

mill_library(
    name = "generation",
    srcs = glob(["*.cc"]),
    hdrs = glob(
        ["*.h"],
        exclude = ["options.h"],
    ),
    deps = [
        ":options",
        "//passes:family",
        "//passes/fusion",
        "//toolkit/pass:runtime",
    ],
)
