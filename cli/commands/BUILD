load("//tools:cc.bzl", "mill_library")

package(default_visibility = ["//cli:__subpackages__"])

mill_library(
    name = "commands",
    srcs = glob(["*.cc"]),
    deps = [
        "//api/jobs:transform",
        "//api/jobs:verify",
        "//api/jobs/diff",
        "//api/jobs/folder",
        "//api/jobs/inspect",
        "//api/jobs/profile",
        "//api/jobs/training",
        "//api/jobs/zoo",
        "//api/reports:files",
        "//api/reports:json",
        "//api/reports:render",
        "//api/reports:table",
        "//cli:command",
        "//passes:registry",
    ],
)
