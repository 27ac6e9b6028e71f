load("//tools/testing:pytest.bzl", "pytest_test_in_both_runtimes")

pytest_test_in_both_runtimes(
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
