filegroup(
    name = "support",
    srcs = glob(["*.py"]),
    visibility = ["//tests:__subpackages__"],
)
