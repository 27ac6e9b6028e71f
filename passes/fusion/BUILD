load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("passes"))

mill_library(
    name = "options",
    hdrs = ["options.h"],
)

mill_library(
    name = "fusion",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "family.h",
            "options.h",
        ],
    ),
    hdrs = ["family.h"],
    implementation_deps = [
        "//passes/opset:convert",
        "//toolkit/ops:runtime_gaps",
        "//toolkit/proto:schema",
    ],
    deps = [
        ":options",
        "//passes:family",
    ],
)
