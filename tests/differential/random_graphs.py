"""Random graphs, compared before and after onnxmill in ONNX Runtime with its optimizations off.

    python -m tests.differential.random_graphs --count 20000

Each graph is optimized, optimized again, which must change nothing, and converted to another opset.
A failure is printed as a small model in ONNX's text syntax.

One known difference is left out unless --copied-zeros asks for it. Where an empty tensor is
reshaped to a computed size that turns out as 0, ONNX copies the input's size at that place; shape
inference takes the computed size at its word, so the empty result may get another shape.
"""

import argparse
import contextlib
import functools
import random
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import onnx
import onnxruntime

from tests.differential.generator.graphs import OPSETS, Case, generate
from tests.differential.mill import Mill, RefusalError, assert_sound
from tests.differential.shrink import shrink
from tests.support import judge

# Of an element's error, relative to the largest element or to 1.
TOLERANCE = 2e-4
Runs = list[tuple[dict[str, Any], list[Any]]]


def _reference_runs(case: Case) -> Runs:
    """The feeds on which the original runs, with its results."""
    runs: Runs = []
    with contextlib.suppress(Exception):
        session = judge.session(case.model.SerializeToString())
        for feed in case.feeds:
            with contextlib.suppress(Exception):
                runs.append((feed, session.run(None, feed)))
    return runs


def _session(model: onnx.ModelProto) -> Any:
    """At opset 10, onnx infers that a Slice keeps a named size, and ONNX Runtime then fails if it
    reuses a buffer on the strength of that. Any change to a graph may bring this on."""
    if model.opset_import[0].version != 10 or "Slice" not in judge.operators(model):
        return judge.session(model.SerializeToString())
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_reuse = False
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def _compare(original: onnx.ModelProto, result: onnx.ModelProto, runs: Runs) -> None:
    assert_sound(original, result)
    session = _session(result)
    for feed, expected in runs:
        where = f"for shapes { {name: it.shape for name, it in feed.items()} }"
        for got, wanted in zip(session.run(None, feed), expected, strict=True):
            if wanted.dtype.kind != "f":
                np.testing.assert_array_equal(got, wanted, where, strict=True)
                continue
            allowed = TOLERANCE * np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
            np.testing.assert_allclose(got, wanted, 0, allowed, err_msg=where, strict=True)


def _check_optimize(mill: Mill, case: Case, runs: Runs) -> list[str]:
    first = mill.run("optimize", case.model)
    _compare(case.model, first.model, runs)
    second = mill.run("optimize", first.model)
    assert second.model == first.model, f"a second run changed it, in {second.passes}"
    return first.passes


def _check_convert(mill: Mill, case: Case, runs: Runs, job: str, opset: int) -> list[str]:
    try:
        _compare(case.model, mill.run(job, case.model, opset=opset).model, runs)
    except RefusalError:
        return ["opset refused"]
    except Exception as error:
        # ONNX Runtime lacks some types in the older versions of its kernels.
        if "NOT_IMPLEMENTED" not in str(error):
            raise
        return ["opset without a kernel"]
    return ["opset converted"]


def _fails(check: Any, mill: Mill, kind: type, case: Case) -> bool:
    try:
        check(mill, case, _reference_runs(case))
    except Exception as error:
        return type(error) is kind
    return False


def _explain(check: Any, mill: Mill, case: Case, error: Exception) -> str:
    case = shrink(case, functools.partial(_fails, check, mill, type(error)))
    try:
        check(mill, case, _reference_runs(case))
    except Exception as smaller:
        error = smaller
    message = " ".join(str(error).split())[:600]
    return f"{type(error).__name__}: {message}\n{onnx.printer.to_text(case.model)}"


def failures(
    seeds: Iterable[int], counts: Counter[str], copied_zeros: bool = False
) -> Iterator[str]:
    """Counts the graphs and runs that were compared, and the graphs that each pass changed."""
    with Mill() as mill:
        for seed in seeds:
            case = generate(seed, copied_zeros)
            runs = _reference_runs(case)
            counts.update({"graphs" if runs else "graphs that do not run": 1, "runs": len(runs)})
            rng = random.Random(-seed - 1)
            job, opset = rng.choice(["convert", "convert", "optimize"]), rng.choice(OPSETS)
            checks: dict[str, Any] = {
                "optimize": _check_optimize,
                f"{job} --opset {opset}": functools.partial(_check_convert, job=job, opset=opset),
            }
            for label, check in checks.items() if runs else ():
                try:
                    counts.update(check(mill, case, runs))
                except Exception as error:
                    counts["failures"] += 1
                    yield f"seed {seed}, {label}: {_explain(check, mill, case, error)}"
                    break


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--copied-zeros", action="store_true", help="see the text above")
    arguments = parser.parse_args()
    counts: Counter[str] = Counter()
    seeds = range(arguments.first, arguments.first + arguments.count)
    for failure in failures(seeds, counts, arguments.copied_zeros):
        print(failure, flush=True)
    print(dict(counts))
    return 1 if counts["failures"] else 0


if __name__ == "__main__":
    sys.exit(main())
