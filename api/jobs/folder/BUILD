load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "samples",
    srcs = ["samples.cc"],
    hdrs = ["samples.h"],
    visibility = visible_above("api"),
    deps = ["//api/options"],
)

mill_library(
    name = "folder",
    srcs = [
        "folder.cc",
        "outputs.cc",
        "outputs.h",
        "render.cc",
        "variants.cc",
        "variants.h",
    ],
    hdrs = ["folder.h"],
    implementation_deps = [
        ":samples",
        "//api/jobs:browser_config",
        "//api/jobs:generation_config",
        "//api/jobs:job_files",
        "//api/jobs:transform",
        "//api/reports:files",
        "//api/reports:render",
        "//api/reports:table",
        "//io:folder",
        "//io:folder_survey",
        "//passes:registry",
        "//passes/quantize",
        "//passes/simplify",
    ],
    visibility = visible_above("api"),
    deps = [
        "//api/options",
        "//api/reports:json",
        "//api/reports:report",
    ],
)
