load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("toolkit/proto"))

mill_library(
    name = "proto",
    srcs = [
        "from_proto.cc",
        "opaque_field.cc",
        "six_bits.cc",
        "tensor_proto.cc",
        "to_proto.cc",
        "type_proto.cc",
    ],
    hdrs = [
        "from_proto.h",
        "opaque_field.h",
        "six_bits.h",
        "tensor_proto.h",
        "to_proto.h",
        "type_proto.h",
    ],
    precompiled = "proto",
    # Passes see neither protobuf nor onnx.
    visibility = visible_above(
        "toolkit/proto",
        but = ["passes"],
    ),
    deps = [
        "//toolkit/ir",
        "@onnx",
    ],
)

mill_library(
    name = "schema",
    srcs = ["schema.cc"],
    hdrs = ["schema.h"],
    implementation_deps = [":proto"],
    precompiled = "proto",
    deps = ["//toolkit/ir"],
)

mill_library(
    name = "definition",
    srcs = ["definition.cc"],
    hdrs = ["definition.h"],
    implementation_deps = [":proto"],
    precompiled = "proto",
    deps = ["//toolkit/ir"],
)
