load("//tools:cc.bzl", "mill_test")
load("//tools/testing:pytest.bzl", "pytest_test")

mill_test(
    name = "operators_test",
    srcs = ["operators_test.cc"],
    deps = [
        "//tests/toolkit:text_model",
        "//toolkit/ops",
        "//toolkit/shape",
    ],
)

pytest_test(
    name = "table_test",
    srcs = glob(["*_test.py"]),
    data = [
        "//tools:runtime_schemas.py",
    ],
    env = {"ONNXMILL_TEST_OVERLAY": "newest"},
)
