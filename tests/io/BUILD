load("//tools:cc.bzl", "mill_binary", "mill_library", "mill_test")
load("//tools/testing:pytest.bzl", "pytest_test")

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

mill_test(
    name = "io_test",
    srcs = [
        "streaming_test.cc",
        "transaction_test.cc",
    ],
    data = ["//testdata"],
    deps = [
        ":memory_file_system",
        "//io",
        "//io/write",
        "//runtime",
    ],
)

mill_test(
    name = "folder_job_test",
    srcs = ["folder_job_test.cc"],
    deps = [
        "//api/jobs/folder",
        "//io",
    ],
)

pytest_test(
    name = "commands_test",
    srcs = [
        "folder_test.py",
        "inspect_test.py",
        "job_files_test.py",
        "load_test.py",
        "metadata_test.py",
        "round_trip_test.py",
        "save_test.py",
    ],
    data = ["models.py"],
)

# Writes about 10 GB, a part at a time, and needs 10 GB of memory.
pytest_test(
    name = "true_size_test",
    size = "enormous",
    srcs = ["true_size_test.py"],
    data = ["models.py"],
    tags = ["manual"],
)
