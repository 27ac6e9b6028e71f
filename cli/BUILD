load("//tools:cc.bzl", "mill_binary", "mill_library")

package(default_visibility = ["//cli:__subpackages__"])

mill_library(
    name = "arguments",
    srcs = ["arguments.cc"],
    hdrs = ["arguments.h"],
    implementation_deps = ["@cli11"],
    deps = [
        "//api/options:flag",
        "//toolkit/base",
    ],
)

mill_library(
    name = "command",
    srcs = ["terminal.cc"],
    hdrs = [
        "command.h",
        "terminal.h",
    ],
    deps = [
        ":arguments",
        "//api/options",
        "//toolkit/base/os",
    ],
)

mill_binary(
    name = "onnxmill",
    srcs = [
        "allocator.cc",
        "main.cc",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":command",
        "//api:version",
        "//api/options:flags",
        "//cli/commands",
        "@mimalloc",
    ],
)
