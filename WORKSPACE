# __SKIP_WORKSPACE_SUFFIX__
# The line above drops Bazel's built-in repositories, which would be downloaded.
workspace(name = "onnxmill")

local_repository(
    name = "rules_cc",
    path = "third_party/rules_cc",
)

local_repository(
    name = "platforms",
    path = __embedded_dir__ + "/platforms",
)

local_repository(
    name = "internal_platforms_do_not_use",
    path = __embedded_dir__ + "/platforms",
)

local_config_platform(name = "local_config_platform")

load("@platforms//host:extension.bzl", "host_platform_repo")

host_platform_repo(name = "host_platform")

load("@bazel_tools//tools/cpp:cc_configure.bzl", "cc_configure")

cc_configure()

load("@bazel_tools//tools/osx:xcode_configure.bzl", "xcode_configure")

xcode_configure("@bazel_tools//tools/osx:xcode_locator.m")

load("@bazel_tools//tools/sh:sh_configure.bzl", "sh_configure")

sh_configure()

load("//third_party:libraries.bzl", "onnxmill_libraries")

onnxmill_libraries()
