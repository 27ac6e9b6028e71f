"""How `optimize` scales with the number of nodes.

tools/models/python -m tests.bench.scaling
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import onnx

from tests.bench import harness

_HEADER = """<ir_version: 8, opset_import: ["" : 17]>
g (float[B,S,8] v0) => (float[B,S,8] v{last})
<float[8,8] w = {{{weights}}}, int64[1] axes = {{0}}, int64[2] heads = {{2, 4}}>
"""
# Work for most passes: constants, shape arithmetic, repeats, no-ops and cancelling pairs.
_BLOCK = """
zero{i} = Constant <value_int = 0> ()      one{i} = Constant <value_int = 1> ()
dims{i} = Shape (v{i})
b{i} = Gather (dims{i}, zero{i})           s{i} = Gather (dims{i}, one{i})
bu{i} = Unsqueeze (b{i}, axes)             su{i} = Unsqueeze (s{i}, axes)
target{i} = Concat <axis = 0> (bu{i}, su{i}, heads)
wt{i} = Transpose (w)                      p{i} = MatMul (v{i}, wt{i})
h{i} = Reshape (p{i}, target{i})           t{i} = Transpose <perm = [0, 2, 1, 3]> (h{i})
r{i} = Relu (t{i})                         u{i} = Transpose <perm = [0, 2, 1, 3]> (r{i})
m{i} = Softmax (u{i})                      j{i} = Reshape (m{i}, dims{i})
k{i} = Constant <value_float = {i}.5> ()   c{i} = Mul (j{i}, k{i})
d{i} = Identity (c{i})                     v{next} = Add (d{i}, v{i})
"""


def _graph(block: str, repeats: int) -> onnx.ModelProto:
    body = "".join(block.format(i=i, next=i + 1) for i in range(repeats))
    header = _HEADER.format(last=repeats, weights=", ".join(map(str, range(64))))
    return onnx.parser.parse_model(f"{header}{{{body}}}")


SHAPES: dict[str, tuple[Callable[[int], onnx.ModelProto], list[int]]] = {
    "blocks": (lambda nodes: _graph(_BLOCK, nodes // 20), [10_000, 100_000]),
    "chain": (lambda nodes: _graph("v{next} = Tanh (v{i})\n", nodes), [100_000, 1_000_000]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="bazel-bin/cli/onnxmill")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    def job(model: Path, output: Path) -> harness.Command:
        return [arguments.binary, "optimize", model, "-o", output]

    rows = []
    for name, (build, sizes) in SHAPES.items():
        previous = None
        for size in sizes:
            with harness.scratch() as folder:
                onnx.save(build(size), folder / "model.onnx")
                result = harness.race(
                    folder / "model.onnx", {"": job}, arguments.repeats, temp_dir=folder
                )[""]
            growth = ""
            if previous:
                growth = f"{result.seconds / previous.seconds:.1f}, "
                growth += f"{result.peak_bytes / previous.peak_bytes:.1f}"
            rows.append(
                [
                    name,
                    f"{size:,}",
                    result.failure or f"{result.seconds:.2f} s",
                    harness.mib(result.peak_bytes),
                    growth,
                ]
            )
            previous = result
    print(harness.table(["Graph", "Nodes", "Time", "Peak memory", "Growth in time, memory"], rows))
    print(f"\n{harness.machine()}")


if __name__ == "__main__":
    main()
