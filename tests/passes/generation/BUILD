load("//tools/testing:pytest.bzl", "pytest_test", "pytest_test_in_both_runtimes")

pytest_test_in_both_runtimes(
    name = "generation_test",
    srcs = [
        "adapt_test.py",
        "exports_test.py",
    ],
    data = [
        "decoder.py",
        "support.py",
    ],
)

# onnxruntime-genai needs the newest ONNX Runtime.
pytest_test(
    name = "genai_test",
    srcs = ["genai_test.py"],
    data = ["support.py"],
    env = {"ONNXMILL_TEST_OVERLAY": "newest"},
)

exports_files(["support.py"])
