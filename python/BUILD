load("//tools:cc.bzl", "mill_binary")

mill_binary(
    name = "onnxmill/_native.so",
    srcs = [
        "binding.h",
        "native.cc",
        "native_graph.cc",
    ],
    linkopts = ["-Wl,--version-script=$(location exports.lds)"],
    linkshared = True,
    deps = [
        "exports.lds",
        "//api/options:flags",
        "//io:weights",
        "//onnxmill/internal",
        "@nanobind",
    ],
)

filegroup(
    name = "python",
    srcs = glob(["onnxmill/*"]) + ["onnxmill/_native.so"],
    visibility = ["//tests:__subpackages__"],
)
