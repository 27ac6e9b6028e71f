load("//tools/testing:pytest.bzl", "pytest_test")

pytest_test(
    name = "fusion_test",
    srcs = glob(
        ["*_test.py"],
        exclude = ["catalogue_test.py"],
    ),
    data = [
        "support.py",
        "//testdata:fusion_cases",
    ],
)
