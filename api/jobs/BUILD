load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("api"))

mill_library(
    name = "job_files",
    srcs = ["job_files.cc"],
    hdrs = ["job_files.h"],
    implementation_deps = [
        "//check/samples:sample",
        "//io:folder_survey",
        "//io/checkpoint",
    ],
    deps = ["//api/options"],
)

mill_library(
    name = "cache",
    srcs = ["cache.cc"],
    hdrs = ["cache.h"],
    implementation_deps = [
        "//api/options:flags",
        "//toolkit/base/os",
    ],
    deps = [
        "//api/options",
        "//api/reports:json",
    ],
)

mill_library(
    name = "generation_config",
    srcs = ["generation_config.cc"],
    hdrs = ["generation_config.h"],
    implementation_deps = [
        "//api/reports:json",
        "//passes/generation",
    ],
    deps = ["//api/options"],
)

mill_library(
    name = "browser_config",
    srcs = ["browser_config.cc"],
    hdrs = ["browser_config.h"],
    implementation_deps = ["//api/reports:json"],
    deps = ["//api/reports:report"],
)

mill_library(
    name = "obstacles",
    srcs = ["obstacles.cc"],
    hdrs = ["obstacles.h"],
    deps = ["//passes:family"],
)

mill_library(
    name = "pass_runner",
    srcs = ["pass_runner.cc"],
    hdrs = ["pass_runner.h"],
    implementation_deps = [":obstacles"],
    deps = [
        "//api/options",
        "//api/reports:report",
        "//check/calibration",
        "//passes:registry",
        "//runtime",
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
        ":browser_config",
        ":cache",
        ":generation_config",
        ":job_files",
        ":pass_runner",
        "//api/reports:files",
        "//api/reports:render",
        "//check/verification:blame",
        "//check/verification:latency",
        "//io:footprint",
        "//io/checkpoint",
        "//passes:known_opset",
    ],
    deps = [
        "//api/options",
        "//api/reports:report",
    ],
)

mill_library(
    name = "verify",
    srcs = [
        "verify.cc",
        "verify_folders.cc",
        "verify_folders.h",
    ],
    hdrs = ["verify.h"],
    implementation_deps = [
        ":job_files",
        "//api/jobs/folder:samples",
        "//check/verification:verifier",
        "//io:folder",
    ],
    deps = [
        "//api/options",
        "//check/verification",
    ],
)
