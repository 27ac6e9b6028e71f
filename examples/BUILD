load("//tools:cc.bzl", "mill_binary")

package(default_visibility = ["//tests:__subpackages__"])

[
    mill_binary(
        name = name,
        srcs = [name + ".cc"],
        deps = ["//:onnxmill"],
    )
    for name in [
        "custom_pass",
        "safetensors_converter",
    ]
]

exports_files(["custom_pass.cc"])
