filegroup(
    name = "mutation_trials",
    srcs = [
        "faults.py",
        "harness.py",
        "mutation_trials.py",
    ],
    visibility = ["//tests/check:__pkg__"],
)

filegroup(
    name = "deep_graphs",
    srcs = ["deep_graphs.py"],
    visibility = ["//tests/check:__pkg__"],
)
