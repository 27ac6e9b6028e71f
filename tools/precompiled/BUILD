load("//tools:cc.bzl", "TEST_COPTS")
load(":precompiled.bzl", "precompiled_header")

package(default_visibility = ["//visibility:public"])

exports_files(["common.h"])

precompiled_header(
    name = "common",
    src = "common.h",
    deps = ["@abseil-cpp"],
)

precompiled_header(
    name = "proto",
    src = "proto.h",
    deps = ["@onnx"],
)

precompiled_header(
    name = "test",
    src = "test.h",
    copts = TEST_COPTS,
    deps = [
        "@abseil-cpp",
        "@googletest",
    ],
)
