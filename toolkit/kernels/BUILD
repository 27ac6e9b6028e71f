load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "kernels",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    # Contraction into fused multiply-adds would make the output depend on the CPU.
    copts = ["-ffp-contract=off"],
    precompiled = None,
    # Highway includes each source once more for every target.
    textual_hdrs = glob(["*.cc"]),
    visibility = visible_above("toolkit/kernels"),
    deps = [
        "@highway",
        "@xxhash",
    ],
)
