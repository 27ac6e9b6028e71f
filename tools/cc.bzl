"""C++ rules with the project's warnings, which are errors."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

_WARNINGS = ["-Wall", "-Wextra", "-Werror", "-Wno-missing-field-initializers"]

def mill_library(name, copts = [], **kwargs):
    cc_library(name = name, copts = _WARNINGS + copts, **kwargs)

def mill_binary(name, copts = [], **kwargs):
    cc_binary(name = name, copts = _WARNINGS + copts, **kwargs)

def mill_test(name, copts = [], deps = [], size = "medium", **kwargs):
    """A GoogleTest binary. Its own code is left unoptimized, which halves its compile time."""
    cc_test(
        name = name,
        copts = _WARNINGS + ["-O0", "-U_FORTIFY_SOURCE"] + copts,
        deps = deps + ["@googletest"],
        size = size,
        **kwargs
    )
