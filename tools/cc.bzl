"""C++ rules with the project's warnings, which are errors, and its precompiled headers."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load(":unity.bzl", "joined")

_WARNINGS = ["-Wall", "-Wextra", "-Werror", "-Wno-missing-field-initializers"]

# A test's own code is left unoptimized, which halves its compile time.
TEST_COPTS = ["-O0", "-U_FORTIFY_SOURCE"]

def _copts(precompiled):
    return _WARNINGS + (["-include", "tools/precompiled/%s.pch.h" % precompiled] if precompiled else [])

def _deps(precompiled):
    return [Label("//tools/precompiled:" + precompiled)] if precompiled else []

def mill_library(name, srcs = [], copts = [], implementation_deps = [], precompiled = "common", unity = True, **kwargs):
    """A cc_library whose sources are compiled as one unit, unless `unity` is False.

    `precompiled` is "common", "proto" for sources that use ONNX's protos, or None.
    """
    cc_library(
        name = name,
        srcs = joined(name, srcs) if unity else srcs,
        copts = _copts(precompiled) + copts,
        implementation_deps = implementation_deps + _deps(precompiled),
        linkstatic = True,
        **kwargs
    )

def mill_binary(name, copts = [], deps = [], precompiled = "common", **kwargs):
    cc_binary(name = name, copts = _copts(precompiled) + copts, deps = deps + _deps(precompiled), **kwargs)

def mill_test_library(name, copts = [], deps = [], **kwargs):
    mill_library(
        name = name,
        testonly = True,
        copts = TEST_COPTS + copts,
        precompiled = "test",
        deps = deps + ["@googletest"],
        **kwargs
    )

def mill_test(name, copts = [], deps = [], size = "medium", **kwargs):
    cc_test(
        name = name,
        copts = _copts("test") + TEST_COPTS + copts,
        deps = deps + _deps("test") + ["@googletest"],
        size = size,
        **kwargs
    )
