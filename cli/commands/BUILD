load("//tools:cc.bzl", "mill_library")

package(default_visibility = ["//cli:__subpackages__"])

mill_library(
    name = "inspect",
    srcs = ["inspect.cc"],
    deps = [
        "//api/inspect",
        "//cli:command",
    ],
)

mill_library(
    name = "passes",
    srcs = ["passes.cc"],
    deps = [
        "//api/report:json",
        "//api/report:table",
        "//cli:command",
        "//passes:registry",
    ],
)

mill_library(
    name = "transform",
    srcs = ["transform.cc"],
    deps = [
        "//api:transform",
        "//api/folder",
        "//api/report:render",
        "//cli:command",
    ],
)

mill_library(
    name = "verify",
    srcs = ["verify.cc"],
    deps = [
        "//api:verify",
        "//api/report:files",
        "//api/report:render",
        "//cli:command",
    ],
)

mill_library(
    name = "zoo",
    srcs = ["zoo.cc"],
    deps = [
        "//api/zoo",
        "//cli:command",
    ],
)

mill_library(
    name = "train_artifacts",
    srcs = ["train_artifacts.cc"],
    deps = [
        "//api/training",
        "//cli:command",
    ],
)
