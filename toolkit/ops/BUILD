load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

package(default_visibility = visible_above("toolkit/ops"))

mill_library(
    name = "ops",
    srcs = [
        "opaque.cc",
        "operators.cc",
        "rows.cc",
        "runtime_schemas.cc",
        "runtime_schemas.inc",
        "sources.h",
    ],
    hdrs = [
        "opaque.h",
        "operators.h",
        "opsets.h",
        "traits.h",
    ],
    deps = [
        "//toolkit/ir",
        "//toolkit/proto:schema",
    ],
)

# The tests read these.
filegroup(
    name = "sources",
    srcs = [
        "rows.cc",
        "runtime_schemas.inc",
    ],
)
