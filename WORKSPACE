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

load("//third_party:toolchains.bzl", "onnxmill_toolchains")

onnxmill_toolchains()

load("//third_party:libraries.bzl", "onnxmill_libraries")

onnxmill_libraries()

load("//third_party:nanobind.bzl", "nanobind_repository")

nanobind_repository(name = "nanobind")
