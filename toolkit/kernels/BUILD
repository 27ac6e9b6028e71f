load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")
load(":kernels.bzl", "kernel_library")

package(default_visibility = visible_above("toolkit/kernels"))

cc_library(
    name = "targets",
    hdrs = ["targets.h"],
    deps = ["@highway"],
)

kernel_library(
    name = "kernels",
    srcs = [
        "cast.cc",
        "hash.cc",
        "range.cc",
        "transpose.cc",
    ],
    hdrs = [
        "cast.h",
        "hash.h",
        "range.h",
        "transpose.h",
    ],
    implementation_deps = ["@xxhash"],
)

kernel_library(
    name = "distance",
    srcs = ["distance.cc"],
    hdrs = ["distance.h"],
)

kernel_library(
    name = "quantize",
    srcs = [
        "quantize.cc",
        "scale_search.cc",
    ],
    hdrs = [
        "quantize.h",
        "scale_search.h",
    ],
)

[
    mill_library(
        name = "algebra_" + name.lower(),
        srcs = [
            "linear_algebra.h",
            "linear_algebra_eigen.cc",
        ],
        copts = copts,
        implementation_deps = ["@eigen"],
        local_defines = [
            "EIGEN_NO_IO",
            "Eigen=Eigen" + name,
            "ONNXMILL_ALGEBRA=k%sAlgebra" % name,
        ],
        precompiled = None,
        visibility = ["//visibility:private"],
    )
    for name, copts in [
        ("Baseline", []),
        (
            "Avx2",
            [
                "-mavx2",
                "-mfma",
            ],
        ),
        (
            "Avx512",
            [
                "-mavx512f",
                "-mavx512dq",
                "-mfma",
                # GCC's own AVX-512 intrinsics set off these warnings.
                "-Wno-uninitialized",
                "-Wno-unknown-warning-option",
                "-Wno-maybe-uninitialized",
            ],
        ),
    ]
]

kernel_library(
    name = "compensation",
    srcs = [
        "block_rounding.cc",
        "linear_algebra.cc",
    ],
    hdrs = [
        "block_rounding.h",
        "linear_algebra.h",
    ],
    implementation_deps = [
        ":algebra_baseline",
        ":quantize",
    ] + select({
        "@platforms//cpu:x86_64": [
            ":algebra_avx2",
            ":algebra_avx512",
        ],
        "//conditions:default": [],
    }),
)
