load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "simplify",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["family.h"],
    ),
    hdrs = ["family.h"],
    implementation_deps = [
        "//passes/opset:ir_version",
        "//toolkit/pass:runtime",
        "//toolkit/proto:schema",
    ],
    visibility = visible_above("passes"),
    deps = ["//passes:family"],
)
