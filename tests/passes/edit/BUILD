load("//tools/testing:pytest.bzl", "pytest_test")

pytest_test(
    name = "edit_test",
    srcs = ["edit_test.py"],
    data = ["//testdata:edit_cases"],
)
