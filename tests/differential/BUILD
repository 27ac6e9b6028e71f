load("//tools:cc.bzl", "mill_binary")
load("//tools/testing:pytest.bzl", "pytest_test", "pytest_test_in_both_runtimes")

mill_binary(
    name = "worker",
    testonly = True,
    srcs = ["worker.cc"],
    deps = [
        "//api/jobs:transform",
        "//api/options:flags",
    ],
)

_HELPERS = [":worker"] + glob(
    ["**/*.py"],
    exclude = ["*_test.py"],
)

pytest_test_in_both_runtimes(
    name = "conformance_test",
    srcs = ["conformance_test.py"],
    data = _HELPERS,
)

pytest_test(
    name = "random_graphs_test",
    srcs = ["random_graphs_test.py"],
    data = _HELPERS,
)

pytest_test(
    name = "folding_test",
    srcs = ["folding_test.py"],
    data = _HELPERS,
)
