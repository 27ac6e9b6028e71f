load("//tools:cc.bzl", "mill_test")

mill_test(
    name = "base_test",
    srcs = ["base_test.cc"],
    deps = ["//toolkit/base"],
)

mill_test(
    name = "machine_test",
    srcs = ["machine_test.cc"],
    deps = ["//toolkit/base:machine"],
)
