load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("check"))

mill_library(
    name = "calibration",
    srcs = ["calibration.cc"],
    hdrs = ["calibration.h"],
    implementation_deps = [
        "//check/comparison:compare",
        "//check/running:probe",
        "//check/running:runnable",
        "//check/running:spill_store",
        "//check/samples:sample",
    ],
    deps = [
        "//runtime",
        "//toolkit/pass:calibration",
    ],
)
