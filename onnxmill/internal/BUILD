load("//tools:cc.bzl", "mill_library")

mill_library(
    name = "internal",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//api:version",
        "//api/jobs:transform",
        "//api/jobs:verify",
        "//api/jobs/diff",
        "//api/jobs/inspect",
        "//api/jobs/profile",
        "//api/jobs/training",
        "//api/options:flags",
        "//api/reports:files",
        "//api/reports:render",
        "//io:weights",
        "//passes/opset:ir_version",
        "//toolkit/ops",
        "//toolkit/proto:schema",
    ],
    visibility = [
        "//onnxmill:__pkg__",
        "//python:__pkg__",
    ],
    deps = [
        "//api/options",
        "//onnxmill:headers",
    ],
)
