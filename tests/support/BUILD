filegroup(
    name = "support",
    srcs = glob(["*.py"]) + ["//toolkit/ops:sources"],
    visibility = ["//tests:__subpackages__"],
)
