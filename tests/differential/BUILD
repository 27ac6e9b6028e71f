load("//tools:cc.bzl", "mill_binary")
load("//tools/testing:pytest.bzl", "pytest_test")

mill_binary(
    name = "worker",
    testonly = True,
    srcs = ["worker.cc"],
    deps = [
        "//api:transform",
        "//api/flags",
    ],
)

_HELPERS = [":worker"] + glob(
    ["**/*.py"],
    exclude = ["*_test.py"],
)

pytest_test(
    name = "conformance_test",
    srcs = ["conformance_test.py"],
    data = _HELPERS,
)

pytest_test(
    name = "random_graphs_test",
    srcs = ["random_graphs_test.py"],
    data = _HELPERS,
)
