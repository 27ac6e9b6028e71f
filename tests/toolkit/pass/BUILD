load("//tools:cc.bzl", "mill_test")

mill_test(
    name = "pass_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//tests/toolkit:text_model",
        "//toolkit/pass:manager",
    ],
)
