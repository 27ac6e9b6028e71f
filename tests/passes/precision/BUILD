load("//tools/testing:pytest.bzl", "pytest_test", "pytest_test_in_both_runtimes")

pytest_test_in_both_runtimes(
    name = "precision_test",
    srcs = glob(["*_test.py"]),
    data = [
        "support.py",
        "//testdata:precision_cases",
    ],
)

pytest_test(
    name = "all_conformance_models_test",
    size = "enormous",
    srcs = ["conformance_test.py"],
    data = ["support.py"],
    env = {"ONNXMILL_TEST_ALL": "1"},
    tags = ["manual"],
)
