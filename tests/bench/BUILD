filegroup(
    name = "mutation_trials",
    srcs = [
        "faults.py",
        "harness.py",
        "mutation_trials.py",
    ],
    visibility = ["//tests/check:__pkg__"],
)
