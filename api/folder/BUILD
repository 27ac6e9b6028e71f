load("//tools:cc.bzl", "mill_library")
load("//tools:layers.bzl", "visible_above")

mill_library(
    name = "folder",
    srcs = glob(["*.cc"]) + ["outputs.h"],
    hdrs = ["folder.h"],
    implementation_deps = [
        "//api:job_files",
        "//api:transform",
        "//api/report:files",
        "//api/report:render",
        "//io:folder",
        "//io:folder_survey",
    ],
    visibility = visible_above("api"),
    deps = [
        "//api:options",
        "//api/report",
        "//api/report:json",
    ],
)
