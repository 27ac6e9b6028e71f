load("//tools/testing:pytest.bzl", "pytest_test")

pytest_test(
    name = "command_line_test",
    srcs = [
        "command_line_test.py",
        "completion_test.py",
        "control_characters_test.py",
        "diff_test.py",
        "profile_test.py",
    ],
    data = [
        "//docs:passes.md",
        "//tools:passes_page.py",
    ],
)
