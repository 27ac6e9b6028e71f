load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("check"))

mill_library(
    name = "model_traits",
    srcs = ["model_traits.cc"],
    hdrs = ["model_traits.h"],
    implementation_deps = [
        "//targets/ort",
        "//toolkit/ops",
    ],
    deps = ["//toolkit/ir"],
)

mill_library(
    name = "runnable",
    srcs = ["runnable.cc"],
    hdrs = ["runnable.h"],
    implementation_deps = [
        ":model_traits",
        "//passes:registry",
        "//targets",
        "//targets/ort",
        "//toolkit/pass:manager",
    ],
    deps = ["//check/pieces:piecewise_session"],
)

mill_library(
    name = "probe",
    srcs = ["probe.cc"],
    hdrs = ["probe.h"],
    implementation_deps = ["//toolkit/shape"],
    deps = ["//toolkit/ir"],
)

mill_library(
    name = "input_sizes",
    srcs = ["input_sizes.cc"],
    hdrs = ["input_sizes.h"],
    deps = [
        "//toolkit/pass:runtime",
        "//toolkit/shape",
    ],
)
