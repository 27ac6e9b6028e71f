filegroup(
    name = "package",
    srcs = glob(["*.py"]),
    visibility = ["//tests:__subpackages__"],
)
