load("//tools:cc.bzl", "mill_test", "mill_test_library")

mill_test_library(
    name = "support",
    srcs = ["support.cc"],
    hdrs = ["support.h"],
    deps = [
        "//toolkit/base",
        "//toolkit/tensor",
    ],
)

mill_test(
    name = "tensor_test",
    srcs = [
        "quantized_test.cc",
        "recipes_test.cc",
        "tensor_test.cc",
    ],
    deps = [
        ":support",
        "//tests/toolkit/kernels:reference_casts",
        "//toolkit/tensor",
        "//toolkit/tensor:quantized",
    ],
)
