exports_files([
    ".clang-tidy",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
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
