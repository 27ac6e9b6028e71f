load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools:cc.bzl", "mill_binary", "mill_library")

package(default_visibility = ["//runtime:__pkg__"])

mill_library(
    name = "channel",
    srcs = ["channel.cc"],
    hdrs = [
        "channel.h",
        "protocol.h",
    ],
    precompiled = None,
)

mill_binary(
    name = "worker",
    srcs = [
        "filling_allocator.cc",
        "filling_allocator.h",
        "library.cc",
        "library.h",
        "main.cc",
        "server.cc",
        "server.h",
        "values.cc",
        "values.h",
    ],
    linkopts = [
        "-l:libstdc++.a",
        "-static-libgcc",
        "-pthread",
        "-Wl,--exclude-libs,ALL",
        "-Wl,--strip-debug",
    ],
    precompiled = None,
    deps = [
        ":channel",
        "@onnxruntime",
    ],
)

# Whatever links onnxmill carries the worker, so there is no second file to install or to find.
cc_library(
    name = "image",
    srcs = ["image.S"],
    additional_compiler_inputs = [":worker"],
    copts = ["-DWORKER_PATH='\"$(execpath :worker)\"'"],
    linkstatic = True,
)
