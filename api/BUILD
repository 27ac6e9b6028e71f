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
        "//passes/training:options",
        "//toolkit/pass",
    ],
)

mill_library(
    name = "transform",
    srcs = [
        "apply_checkpoint.cc",
        "apply_checkpoint.h",
        "transform.cc",
        "verify_gate.cc",
        "verify_gate.h",
    ],
    hdrs = ["transform.h"],
    implementation_deps = [
        ":cache",
        ":job_files",
        ":pass_runner",
        "//api/report:files",
        "//api/report:render",
        "//check:blame",
        "//io:footprint",
        "//io/checkpoint",
        "//passes:known_opset",
    ],
    deps = [
        ":options",
        "//api/report",
    ],
)

mill_library(
    name = "job_files",
    srcs = ["job_files.cc"],
    hdrs = ["job_files.h"],
    implementation_deps = [
        "//io:folder_survey",
        "//io/checkpoint",
    ],
    deps = [":options"],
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
        ":job_files",
        "//check:verifier",
    ],
    deps = [
        ":options",
        "//check:verification",
    ],
)

mill_library(
    name = "pass_runner",
    srcs = ["pass_runner.cc"],
    hdrs = ["pass_runner.h"],
    deps = [
        ":options",
        "//api/report",
        "//check:calibration",
        "//passes:registry",
        "//runtime",
    ],
)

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
