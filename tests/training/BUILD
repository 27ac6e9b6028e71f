load("//tools/testing:pytest.bzl", "pytest_test")

pytest_test(
    name = "training_test",
    srcs = [
        "artifacts_test.py",
        "checkpoint_test.py",
        "gradients_test.py",
        "recompute_test.py",
    ],
    data = ["support.py"],
)

pytest_test(
    name = "runtime_test",
    srcs = ["runtime_test.py"],
    data = ["support.py"],
    env = {"ONNXMILL_TEST_OVERLAY": "training"},
)

exports_files(["support.py"])
