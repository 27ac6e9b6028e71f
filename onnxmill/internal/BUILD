load("//tools:cc.bzl", "mill_library")

mill_library(
    name = "internal",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//api:transform",
        "//api:verify",
        "//api:version",
        "//api/flags",
        "//api/inspect",
        "//api/report:files",
        "//api/report:render",
        "//api/training",
        "//io:weights",
        "//passes/opset:ir_version",
        "//toolkit/proto:schema",
    ],
    visibility = [
        "//onnxmill:__pkg__",
        "//python:__pkg__",
    ],
    deps = [
        "//api:options",
        "//onnxmill:headers",
    ],
)
