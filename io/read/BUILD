load("//tools:cc.bzl", "mill_library")

mill_library(
    name = "read",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//toolkit/proto:schema",
        "@nlohmann_json",
    ],
    precompiled = "proto",
    visibility = [
        "//io:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//io/metadata",
        "//io/text",
    ],
)
