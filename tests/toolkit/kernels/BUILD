load("//tools:cc.bzl", "mill_library", "mill_test", "mill_test_library")

mill_test_library(
    name = "every_target",
    srcs = ["every_target.cc"],
    hdrs = ["every_target.h"],
    deps = ["//toolkit/kernels:targets"],
)

# Optimized, unlike the tests, since one of them calls it 2^33 times.
mill_library(
    name = "reference_casts",
    testonly = True,
    srcs = ["reference_casts.cc"],
    hdrs = ["reference_casts.h"],
    precompiled = None,
    visibility = ["//tests/toolkit:__subpackages__"],
    deps = ["//toolkit/kernels"],
)

mill_test(
    name = "kernels_test",
    srcs = [
        "kernels_test.cc",
        "quantize_test.cc",
        "same_bytes_test.cc",
    ],
    deps = [
        ":every_target",
        ":reference_casts",
        "//toolkit/kernels",
        "//toolkit/kernels:distance",
        "//toolkit/kernels:quantize",
        "@xxhash",
    ],
)

mill_test(
    name = "compensation_test",
    srcs = ["compensation_test.cc"],
    # Instrumented, Eigen takes minutes to compile.
    tags = ["unsanitized"],
    deps = [
        ":every_target",
        "//toolkit/kernels:compensation",
    ],
)

mill_test(
    name = "all_casts_test",
    size = "large",
    srcs = ["all_casts_test.cc"],
    tags = ["manual"],
    deps = [
        ":every_target",
        ":reference_casts",
    ],
)
