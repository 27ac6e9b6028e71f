load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("check"))

mill_library(
    name = "calibration",
    srcs = [
        "calibration.cc",
        "sweep.cc",
        "sweep.h",
    ],
    hdrs = ["calibration.h"],
    implementation_deps = [
        "//check/comparison:compare",
        "//check/running:model_traits",
        "//check/running:probe",
        "//check/running:runnable",
        "//check/samples:sample",
        "//runtime:spill_store",
    ],
    deps = [
        "//runtime",
        "//toolkit/pass:calibration",
    ],
)
