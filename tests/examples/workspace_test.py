"""Runs Bazel in examples/workspace.

Compiling the library a second time would double CI, so this analyses all of it, compiles the
example's own source, and has the rules run the command that is built already.
"""

import os
import subprocess
from pathlib import Path

from tests.support import command


def test_another_workspace_uses_the_library_and_the_rules(tmp_path):
    checkout = (command.ROOT / "WORKSPACE").resolve().parent
    cache = Path(os.environ["ONNXMILL_TEST_TOOLS"]).parents[2]
    path = f"{command.BINARY.resolve().parent}:{os.environ['PATH']}"
    environment = {"HOME": str(tmp_path), "PATH": path, "XDG_CACHE_HOME": str(cache)}

    def bazel(*arguments):
        start = [checkout / "bazelw", f"--output_base={tmp_path / 'base'}", "--max_idle_secs=60"]
        subprocess.run(
            [*start, *arguments], cwd=checkout / "examples/workspace", env=environment, check=True
        )

    links = f"--symlink_prefix={tmp_path}/"
    try:
        bazel("build", links, "--nobuild", "//...")
        bazel("build", links, "--output_groups=compilation_outputs", "//:describe")
        bazel(
            "test",
            links,
            "--nocache_test_results",
            "--@onnxmill//rules:tool=//:installed",
            "//:half",
            "//:models_test",
        )
    finally:
        bazel("shutdown")
    operators = command.report("inspect", tmp_path / "bin/half.onnx")["operators"]
    assert operators == {"Cast": 2, "MatMul": 1}
