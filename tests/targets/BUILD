load("//tools:cc.bzl", "mill_test")
load("//tools/testing:pytest.bzl", "pytest_test")

mill_test(
    name = "toy_target_test",
    srcs = ["toy_target_test.cc"],
    data = ["//testdata"],
    deps = [
        "//api/jobs:transform",
        "//targets:standard",
    ],
)

[
    pytest_test(
        name = release + "_runtime_test",
        srcs = glob(["*_test.py"]),
        data = [
            "//testdata:spell_out_cases",
            "//tests/passes/generation:support.py",
        ],
        env = {"ONNXMILL_TEST_OVERLAY": release},
    )
    for release in ("oldest", "newest")
]
