load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("passes"))

mill_library(
    name = "options",
    hdrs = ["options.h"],
)

mill_library(
    name = "cluster_choices",
    srcs = ["cluster_choices.cc"],
    hdrs = ["cluster_choices.h"],
    deps = [
        ":options",
        "//toolkit/base",
    ],
)

mill_library(
    name = "training",
    srcs = glob(
        ["*.cc"],
        exclude = ["cluster_choices.cc"],
    ) + [
        "export_traps.h",
        "ignored_labels.h",
        "math_builder.h",
        "names.h",
        "rule.h",
    ],
    hdrs = [
        "differentiate.h",
        "losses.h",
        "parameters.h",
        "pool_rounding.h",
        "runtime_models.h",
    ],
    implementation_deps = [
        "//passes:selection",
        "//passes/edit",
        "//toolkit/ops",
        "@re2",
    ],
    deps = [
        ":options",
        "//toolkit/pass",
    ],
)
