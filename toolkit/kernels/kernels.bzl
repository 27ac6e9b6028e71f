"""Libraries whose sources Highway compiles once for every target."""

load("//tools:cc.bzl", "mill_library")

def kernel_library(name, implementation_deps = [], **kwargs):
    mill_library(
        name = name,
        # Contraction into fused multiply-adds would make the output depend on the CPU.
        copts = ["-ffp-contract=off"],
        implementation_deps = implementation_deps + [Label("//toolkit/kernels:targets")],
        precompiled = None,
        # Highway includes each source again by its name.
        unity = False,
        **kwargs
    )
