load("//tools:cc.bzl", "mill_binary", "mill_library")

mill_library(
    name = "memory_file_system",
    testonly = True,
    srcs = ["memory_file_system.cc"],
    hdrs = ["memory_file_system.h"],
    deps = ["//io:file_system"],
)

mill_binary(
    name = "fuzzer",
    testonly = True,
    srcs = [
        "fuzzer.cc",
        "mutator.cc",
        "mutator.h",
    ],
    data = ["//testdata"],
    precompiled = "proto",
    deps = [
        ":memory_file_system",
        "//io",
        "//io:footprint",
        "//io/metadata",
    ],
)

sh_test(
    name = "mutation_test",
    srcs = [":fuzzer"],
    args = [
        "1",
        "5000",
    ],
    data = ["//testdata"],
)
