load("//tools:cc.bzl", "mill_test")

mill_test(
    name = "ir_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//tests/toolkit:text_model",
        "//toolkit/proto:schema",
    ],
)
