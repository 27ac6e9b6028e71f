load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "ort",
    srcs = glob([
        "*.cc",
        "tables/*.inc",
    ]),
    hdrs = glob(["*.h"]),
    implementation_deps = [
        "//toolkit/ops",
        "//toolkit/proto:definition",
    ],
    visibility = visible_above("targets"),
    deps = [
        "//passes/generation",
        "//targets:standard",
        "//targets/spell_out",
        "//toolkit/proto:schema",
    ],
)
