filegroup(
    name = "testdata",
    srcs = glob(
        ["**"],
        exclude = [
            "BUILD",
            "passes/**",
        ],
    ),
    visibility = ["//visibility:public"],
)

# The cases of each family of passes: //testdata:simplify_cases and so on.
[
    filegroup(
        name = family + "_cases",
        srcs = glob(["passes/%s/**" % family]),
        visibility = ["//tests:__subpackages__"],
    )
    for family in [
        "edit",
        "fusion",
        "opset",
        "precision",
        "quantize",
        "simplify",
        "spell_out",
    ]
]

exports_files(glob([
    "exports/*.onnx",
    "zoo/*.json",
]))
