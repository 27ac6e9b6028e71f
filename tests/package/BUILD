load("//tools/testing:pytest.bzl", "pytest_test")

pytest_test(
    name = "package_test",
    srcs = ["package_test.py"],
    data = [
        "//:LICENSE",
        "//:README.md",
        "//api:version.h",
        "//python",
        "//third_party:notices",
        "//tools/package",
    ],
    tags = ["unsanitized"],
)
