load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "shape",
    srcs = glob(
        ["*.cc"],
        exclude = ["costs.cc"],
    ) + [
        "inference.h",
        "polynomial.h",
    ],
    hdrs = [
        "analysis.h",
        "dim.h",
        "movement.h",
        "operands.h",
        "usual_shapes.h",
    ],
    visibility = visible_above("toolkit/shape"),
    deps = [
        "//toolkit/ir",
        "//toolkit/ops",
        "//toolkit/proto:schema",
    ],
)

mill_library(
    name = "costs",
    srcs = ["costs.cc"],
    hdrs = ["costs.h"],
    visibility = visible_above("toolkit/shape"),
    deps = [":shape"],
)
