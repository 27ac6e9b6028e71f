load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "shape",
    srcs = glob(["*.cc"]) + [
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
