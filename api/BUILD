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
    srcs = [
        "pass_runner.cc",
        "pass_runner.h",
        "transform.cc",
        "verify_gate.cc",
        "verify_gate.h",
    ],
    hdrs = ["transform.h"],
    implementation_deps = [
        ":cache",
        "//api/report:files",
        "//api/report:render",
        "//check:blame",
        "//check:calibration",
        "//passes:registry",
        "//passes/edit",
    ],
    deps = [
        ":options",
        "//api/report",
    ],
)

mill_library(
    name = "cache",
    srcs = ["cache.cc"],
    hdrs = ["cache.h"],
    implementation_deps = ["//api/flags"],
    deps = [
        ":options",
        "//api/report:json",
    ],
)

mill_library(
    name = "verify",
    srcs = ["verify.cc"],
    hdrs = ["verify.h"],
    implementation_deps = [
        "//api/report:files",
        "//check:verifier",
    ],
    deps = [
        ":options",
        "//check:verification",
    ],
)
