load("//tools:cc.bzl", "mill_test")

mill_test(
    name = "shape_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//tests/toolkit:text_model",
        "//toolkit/shape",
    ],
)
