load("//tools/testing:pytest.bzl", "pytest_test")

[
    pytest_test(
        name = runtime + "_test",
        srcs = [runtime + "_test.py"],
        data = [
            "checks.py",
            "child.py",
            "runtimes.py",
            "//tests/passes/generation:support.py",
            "//tests/training:support.py",
        ],
        env = {"ONNXMILL_TEST_OVERLAY": "newest"},
    )
    for runtime in ("openvino", "qnn", "webgpu")
]

pytest_test(
    name = "pages_test",
    srcs = ["pages_test.py"],
    data = [
        "browser.py",
        "runtimes.py",
    ],
)
