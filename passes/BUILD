load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("passes"))

mill_library(
    name = "family",
    hdrs = [
        "family.h",
        "goal.h",
        "target.h",
    ],
    deps = ["//toolkit/pass"],
)

mill_library(
    name = "known_opset",
    srcs = ["known_opset.cc"],
    hdrs = ["known_opset.h"],
    implementation_deps = ["//toolkit/proto:schema"],
    deps = ["//toolkit/pass"],
)

mill_library(
    name = "options",
    hdrs = [
        "goal.h",
        "options.h",
    ],
    deps = [
        "//passes/edit:options",
        "//passes/fusion:options",
        "//passes/generation:options",
        "//passes/precision:options",
        "//passes/quantize:options",
    ],
)

mill_library(
    name = "registry",
    srcs = ["registry.cc"],
    hdrs = ["registry.h"],
    implementation_deps = [
        "//passes/edit",
        "//passes/fusion",
        "//passes/generation",
        "//passes/opset",
        "//passes/precision",
        "//passes/quantize",
        "//passes/simplify",
        "@re2",
    ],
    deps = [
        ":options",
        "//toolkit/pass",
    ],
)

mill_library(
    name = "selection",
    srcs = ["selection.cc"],
    hdrs = ["selection.h"],
    implementation_deps = ["@re2"],
    deps = ["//toolkit/ir"],
)
