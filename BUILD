exports_files([
    ".clang-tidy",
    "LICENSE",
    "README.md",
    "WORKSPACE",
    "pyproject.toml",
])

# The C++ library; see docs/library.md.
alias(
    name = "onnxmill",
    actual = "//onnxmill:library",
    visibility = ["//visibility:public"],
)
