load("//tools:cc.bzl", "TEST_COPTS", "mill_binary", "mill_test")
load("//tools/testing:pytest.bzl", "pytest_test")

mill_test(
    name = "wrong_pass_test",
    srcs = ["wrong_pass_test.cc"],
    data = ["//testdata"],
    deps = [
        "//api/jobs:transform",
        "//api/jobs:verify",
        "//api/jobs/zoo",
        "//passes:registry",
    ],
)

mill_binary(
    name = "libcustom_op.so",
    testonly = True,
    srcs = ["custom_op.cc"],
    copts = TEST_COPTS,
    linkopts = ["-Wl,-z,nodelete"],  # It remembers that it was loaded.
    linkshared = True,
    precompiled = None,
    deps = ["@onnxruntime"],
)

pytest_test(
    name = "verify_test",
    srcs = [
        "folders_test.py",
        "samples_test.py",
        "verdicts_test.py",
        "verify_test.py",
        "worker_test.py",
    ],
    data = [
        "texts.py",
        ":libcustom_op.so",
        "//tests/bench:deep_graphs",
    ],
)

pytest_test(
    name = "pieces_test",
    srcs = ["pieces_test.py"],
    data = ["texts.py"],
)

pytest_test(
    name = "zoo_test",
    srcs = [
        "cache_test.py",
        "zoo_test.py",
    ],
    data = ["texts.py"],
)

pytest_test(
    name = "mutations_test",
    srcs = ["mutations_test.py"],
    data = ["//tests/bench:mutation_trials"],
)
