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
    ],
    hdrs = ["folder.h"],
    implementation_deps = [
        ":samples",
        "//api/jobs:generation_config",
        "//api/jobs:job_files",
        "//api/jobs:transform",
        "//api/reports:files",
        "//api/reports:render",
        "//io:folder",
        "//io:folder_survey",
    ],
    visibility = visible_above("api"),
    deps = [
        "//api/options",
        "//api/reports:json",
        "//api/reports:report",
    ],
)
