load("//tools:cc.bzl", "mill_binary")

mill_binary(
    name = "kernels",
    srcs = ["kernels.cc"],
    deps = [
        "//toolkit/kernels",
        "//toolkit/kernels:quantize",
        "@benchmark",
    ],
)

mill_binary(
    name = "passes",
    srcs = ["passes.cc"],
    data = ["//testdata"],
    deps = [
        "//io",
        "//passes:registry",
        "//targets/ort",
        "//toolkit/pass:manager",
        "@benchmark",
    ],
)
