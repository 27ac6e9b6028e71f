load("//tools:cc.bzl", "mill_binary")

package(default_visibility = ["//tests:__subpackages__"])

[
    mill_binary(
        name = name,
        srcs = [name + ".cc"],
        deps = ["//:onnxmill"],
    )
    for name in [
        "builtin_passes",
        "custom_pass",
        "pixel_shuffle",
        "safetensors_converter",
    ]
]

exports_files([
    "custom_pass.cc",
    "pixel_shuffle.cc",
    "pixel_shuffle.py",
])
