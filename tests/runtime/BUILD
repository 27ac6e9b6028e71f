load("//tools:cc.bzl", "mill_test")

mill_test(
    name = "runtime_test",
    srcs = ["runtime_test.cc"],
    deps = [
        "//check/calibration",
        "//check/samples:sample",
        "//io",
        "//runtime",
        "//runtime:spawn",
    ],
)
