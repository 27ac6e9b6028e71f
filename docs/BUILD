exports_files(["passes.md"])

filegroup(
    name = "docs",
    srcs = glob(["*.md"]),
    visibility = ["//tests:__subpackages__"],
)
