exports_files([
    "defs.bzl",
    "regression_test.sh",
])
