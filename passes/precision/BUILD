load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("passes"))

mill_library(
    name = "options",
    hdrs = ["options.h"],
)

mill_library(
    name = "min_cut",
    srcs = ["min_cut.cc"],
    hdrs = ["min_cut.h"],
)

mill_library(
    name = "precision",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "family.h",
            "min_cut.*",
            "options.h",
        ],
    ),
    hdrs = ["family.h"],
    implementation_deps = [
        ":min_cut",
        "//passes:selection",
        "//passes/opset:convert",
        "//toolkit/pass:calibration",
        "//toolkit/proto:schema",
    ],
    deps = [
        ":options",
        "//passes:family",
    ],
)
