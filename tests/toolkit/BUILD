load("//tools:cc.bzl", "mill_test_library")

mill_test_library(
    name = "text_model",
    srcs = ["text_model.cc"],
    hdrs = ["text_model.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//io"],
)
