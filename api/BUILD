load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("api"))

mill_library(
    name = "options",
    hdrs = ["options.h"],
    deps = [
        "//check:options",
        "//io",
        "//passes:options",
    ],
)

mill_library(
    name = "transform",
    srcs = ["transform.cc"],
    hdrs = ["transform.h"],
    implementation_deps = [
        "//check:calibration",
        "//passes:registry",
    ],
    deps = [
        ":options",
        "//api/report",
    ],
)
