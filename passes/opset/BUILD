load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("passes"))

mill_library(
    name = "convert",
    srcs = ["convert.cc"],
    hdrs = ["convert.h"],
    implementation_deps = [
        ":adapters",
        ":functions",
        ":ir_version",
        "//toolkit/proto:schema",
    ],
    deps = ["//passes:family"],
)

mill_library(
    name = "opset",
    srcs = ["family.cc"],
    hdrs = ["family.h"],
    implementation_deps = [
        ":convert",
        ":functions",
        ":ir_version",
        "//toolkit/proto:schema",
    ],
    deps = ["//passes:family"],
)

mill_library(
    name = "adapters",
    srcs = glob(["adapters/*"]) + ["convert_nodes.cc"],
    hdrs = ["convert_nodes.h"],
    implementation_deps = [
        ":expand_call",
        "//toolkit/proto:definition",
        "//toolkit/proto:schema",
        "//toolkit/rewrite",
    ],
    visibility = ["//visibility:private"],
    deps = ["//toolkit/shape"],
)

mill_library(
    name = "expand_call",
    srcs = ["expand_call.cc"],
    hdrs = ["expand_call.h"],
    visibility = ["//visibility:private"],
    deps = ["//toolkit/ir"],
)

mill_library(
    name = "functions",
    srcs = ["functions.cc"],
    hdrs = ["functions.h"],
    implementation_deps = [
        ":adapters",
        ":expand_call",
        ":ir_version",
        "//toolkit/proto:schema",
    ],
    deps = ["//toolkit/shape"],
)

mill_library(
    name = "ir_version",
    srcs = ["ir_version.cc"],
    hdrs = ["ir_version.h"],
    implementation_deps = ["//toolkit/proto:schema"],
    deps = ["//toolkit/ir"],
)
