load("//tools/testing:pytest.bzl", "pytest_test")

pytest_test(
    name = "module_test",
    srcs = [
        "module_test.py",
        "passes_test.py",
        "process_test.py",
        "recording_test.py",
    ],
    data = [
        "//python",
        "//tools:keyword_types.py",
    ],
)
