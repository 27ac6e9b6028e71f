load("//tools:cc.bzl", "mill_library")

mill_library(
    name = "onnx",
    srcs = ["target.cc"],
    hdrs = ["target.h"],
    implementation_deps = ["//targets/ort"],
    visibility = ["//targets:__pkg__"],
    deps = ["//passes:family"],
)
