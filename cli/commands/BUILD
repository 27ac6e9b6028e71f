load("//tools:cc.bzl", "mill_library")

package(default_visibility = ["//cli:__subpackages__"])

mill_library(
    name = "inspect",
    srcs = ["inspect.cc"],
    deps = [
        "//api/jobs/inspect",
        "//cli:command",
    ],
)

mill_library(
    name = "passes",
    srcs = ["passes.cc"],
    deps = [
        "//api/reports:json",
        "//api/reports:table",
        "//cli:command",
        "//passes:registry",
    ],
)

mill_library(
    name = "transform",
    srcs = ["transform.cc"],
    deps = [
        "//api/jobs:transform",
        "//api/jobs/folder",
        "//api/reports:render",
        "//cli:command",
    ],
)

mill_library(
    name = "verify",
    srcs = ["verify.cc"],
    deps = [
        "//api/jobs:verify",
        "//api/reports:files",
        "//api/reports:render",
        "//cli:command",
    ],
)

mill_library(
    name = "zoo",
    srcs = ["zoo.cc"],
    deps = [
        "//api/jobs/zoo",
        "//cli:command",
    ],
)

mill_library(
    name = "train_artifacts",
    srcs = ["train_artifacts.cc"],
    deps = [
        "//api/jobs/training",
        "//cli:command",
    ],
)

mill_library(
    name = "diff",
    srcs = ["diff.cc"],
    deps = [
        "//api/jobs/diff",
        "//api/reports:files",
        "//cli:command",
    ],
)

mill_library(
    name = "profile",
    srcs = ["profile.cc"],
    deps = [
        "//api/jobs/profile",
        "//api/reports:files",
        "//cli:command",
    ],
)

mill_library(
    name = "completion",
    srcs = ["completion.cc"],
    deps = ["//cli:command"],
)
