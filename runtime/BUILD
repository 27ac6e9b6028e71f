load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("runtime"))

mill_library(
    name = "options",
    hdrs = ["options.h"],
)

mill_library(
    name = "spawn",
    srcs = ["spawn.cc"],
    hdrs = ["spawn.h"],
    implementation_deps = [
        "//io:file_system",
        "//runtime/worker:image",
        "//toolkit/base/os",
    ],
    deps = ["//toolkit/base"],
)

mill_library(
    name = "spill_store",
    srcs = ["spill_store.cc"],
    hdrs = ["spill_store.h"],
    implementation_deps = ["//io:file_system"],
    deps = ["//toolkit/tensor"],
)

mill_library(
    name = "runtime",
    srcs = [
        "library_path.cc",
        "library_path.h",
        "onnx_runtime.cc",
        "values.cc",
        "values.h",
        "worker_process.cc",
        "worker_process.h",
        "worker_session.cc",
        "worker_session.h",
    ],
    hdrs = ["onnx_runtime.h"],
    implementation_deps = [
        ":spawn",
        "//runtime/worker:channel",
        "//toolkit/base/os",
        "//toolkit/ops",
        "@onnxruntime",  # For its run path.
    ],
    deps = [
        ":options",
        ":spill_store",
        "//io",
        "//toolkit/pass:runtime",
    ],
)
