"""Measures the loader and the saver on very large models, beside `cp` plus `sync`.

    tools/models/python -m tests.bench.large_models --binary bazel-bin/cli/onnxmill

Generates each model in a temporary folder, and needs room for it twice. Prints Markdown. The exit
status is 1 if a goal is missed. Use a quiet machine.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import numpy.typing as npt
import onnx

from tests.bench import harness
from tests.bench.harness import MIB, Verdict, mib
from tools.models import synthetic

_COPY = "`cp` plus `sync`"
_CONVERT = "`onnxmill convert`"
# A goal, what was measured, and whether that meets it.
Goal = tuple[str, str, bool]


def _weights(model: Path) -> Iterator[npt.NDArray[np.uint32]]:
    """The bits of the float32 initializers in a model's data file, mapped and not read."""
    for tensor in onnx.load(model, load_external_data=False).graph.initializer:
        place = {entry.key: entry.value for entry in tensor.external_data}
        path, shape = model.parent / place["location"], tuple(tensor.dims)
        yield np.memmap(path, np.uint32, "r", int(place["offset"]), shape)


def _equal(a: npt.NDArray[np.uint32], b: npt.NDArray[np.uint32]) -> bool:
    rows = range(0, len(a), 256)
    return a.shape == b.shape and all(np.array_equal(a[i : i + 256], b[i : i + 256]) for i in rows)


def _convert(model: Path, options: argparse.Namespace) -> Iterator[Goal]:
    def judge(job: str, output: Path) -> Verdict | None:
        if job == _COPY:
            return None
        onnx.checker.check_model(output)
        same = all(_equal(a, b) for a, b in zip(_weights(model), _weights(output), strict=True))
        return Verdict(0) if same else Verdict(problem="the weights differ")

    def convert(source: Path, output: Path) -> harness.Command:
        return [options.binary, "convert", source, "-o", output, "--external-data", "always"]

    jobs: dict[str, harness.Job] = {_COPY: harness.copy_job, _CONVERT: convert}
    results = harness.race(model, jobs, options.repeats, judge=judge)
    print(harness.results_table(results, _COPY), end="\n\n")
    ours = results[_CONVERT]
    ratio = ours.seconds / results[_COPY].seconds
    yield "the same weights", str(ours.failure or ours.verdict), ours.verdict == Verdict(0)
    yield "memory at most 200 MiB", mib(ours.peak_bytes), ours.peak_bytes <= 200 * MIB
    yield "at most 1.2 times the copy", f"{ratio:.2f}", ratio <= 1.2


def _transposed_only(model: Path) -> Path:
    """The single-tensor model without its Gather, so that the Transpose is worth folding."""
    proto = onnx.load(model, load_external_data=False)
    del proto.graph.node[0]
    shape = ["batch", "sequence", proto.graph.initializer[0].dims[1]]
    hidden = onnx.helper.make_tensor_value_info("hidden", onnx.TensorProto.FLOAT, shape)
    proto.graph.input[0].CopyFrom(hidden)
    onnx.save(proto, model.with_name("transposed.onnx"))
    return model.with_name("transposed.onnx")


def _transpose(model: Path, options: argparse.Namespace) -> Iterator[Goal]:
    [table] = _weights(model)
    with harness.scratch(model.parent) as folder:
        output = folder / "model.onnx"
        flags = ["--max-memory", "32MiB", "--external-data", "always"]
        ours = [options.binary, "optimize", _transposed_only(model), "-o", output, *flags]
        # A shell's count of bytes read includes those of the children that it has waited for.
        script = 'counts=$1; shift; "$@" && cat /proc/$$/io >"$counts"'
        run = harness.run(["sh", "-c", script, "sh", folder / "counts", *ours])
        if run.failure:
            raise subprocess.SubprocessError(run.failure)
        reads = int((folder / "counts").read_text().split()[1]) / table.nbytes
        same = _equal(table, next(_weights(output)).T)
    print(f"Transposing in 32 MiB took {run.seconds:.1f} s, at a peak of {mib(run.peak_bytes)}.\n")
    yield "transposed in 32 MiB: the right weights", "yes" if same else "no", same
    yield "transposed in 32 MiB: read at most twice", f"{reads:.2f} times", reads <= 2


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--binary", type=Path, required=True, help="the onnxmill to measure")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="shrinks the models, for a trial")
    parser.add_argument("--temp-dir", type=Path, help="on the disk to measure")
    options = parser.parse_args()
    options.binary = options.binary.resolve(strict=True)

    print(f"{harness.machine()}; interleaved runs of each job: {options.repeats}.\n")
    met = True
    for kind, size in (("initializers", 10e9), ("single-tensor", 3e9)):
        with harness.scratch(options.temp_dir) as folder:
            model = folder / "input" / "model.onnx"
            synthetic.generate(kind, int(size * options.scale), model)
            print(f"## {kind}, {size * options.scale / 1e9:g} GB\n")
            goals = list(_convert(model, options))
            if kind == "single-tensor":
                goals += _transpose(model, options)
        rows = [(goal, measured, "met" if ok else "**missed**") for goal, measured, ok in goals]
        print(harness.table(["Goal", "Measured", ""], rows), end="\n\n", flush=True)
        met &= all(ok for _, _, ok in goals)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
