load("//tools:cc.bzl", "mill_library")

# The public headers, which include no other header of ours.
mill_library(
    name = "headers",
    hdrs = glob(["*.h"]),
    visibility = ["//onnxmill:__subpackages__"],
    deps = ["@abseil-cpp"],
)

mill_library(
    name = "library",
    hdrs = glob(["*.h"]),
    implementation_deps = ["//onnxmill/internal"],
    visibility = ["//:__pkg__"],
    deps = ["@abseil-cpp"],
)
