load("//tools:cc.bzl", "mill_test")

mill_test(
    name = "library_test",
    srcs = ["library_test.cc"],
    data = ["//testdata"],
    deps = [
        "//:onnxmill",
        "@onnx",
    ],
)
