"""Random graphs, compared before and after onnxmill in ONNX Runtime with its optimizations off.

    python -m tests.differential.random_graphs --count 20000

Each graph is optimized, optimized again, which must change nothing, converted to another opset and
optimized for ort-cpu. A failure is printed as a small model in ONNX's text syntax.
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

from tests.differential.generator.graphs import OPSETS, Case, generate
from tests.differential.mill import Mill, RefusalError, assert_sound
from tests.differential.shrink import shrink
from tests.support import judge

# Of an element's error, relative to the largest element or to 1.
TOLERANCE = 2e-4
Runs = list[tuple[dict[str, Any], list[Any]]]


def _is_misnamed(case: Case) -> bool:
    """Whether one name stands for two sizes in some run."""
    for feed in case.feeds:
        sizes: dict[str, int] = {}
        for value in (it for it in case.model.graph.input if it.name in feed):
            for dim, size in zip(
                value.type.tensor_type.shape.dim, feed[value.name].shape, strict=True
            ):
                if dim.dim_param and sizes.setdefault(dim.dim_param, size) != size:
                    return True
    return False


def _session(model: onnx.ModelProto, case: Case) -> Any:
    """ONNX Runtime reuses a buffer for a value whose sizes have the same names, and fails if they
    differ after all. Any change to a graph may bring that on where the model misnames its sizes,
    and at opset 10, where onnx infers that a Slice keeps a named size."""
    slices = model.opset_import[0].version == 10 and "Slice" in judge.operators(model)
    return judge.session(model.SerializeToString(), reuse=not slices and not _is_misnamed(case))


def _reference_runs(case: Case) -> Runs:
    """The feeds on which the original runs, with its results."""
    runs: Runs = []
    with contextlib.suppress(Exception):
        session = _session(case.model, case)
        for feed in case.feeds:
            with contextlib.suppress(Exception):
                runs.append((feed, session.run(None, feed)))
    return runs


def _compare(case: Case, result: onnx.ModelProto, runs: Runs) -> None:
    assert_sound(case.model, result)
    session = _session(result, case)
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
    _compare(case, first.model, runs)
    second = mill.run("optimize", first.model)
    assert second.model == first.model, f"a second run changed it, in {second.passes}"
    return first.passes


def _check_target(mill: Mill, case: Case, runs: Runs) -> list[str]:
    result = mill.run("optimize", case.model, target="ort-cpu")
    _compare(case, result.model, runs)
    return [name for name in result.passes if name.startswith("fuse-")]


def _check_convert(mill: Mill, case: Case, runs: Runs, job: str, opset: int) -> list[str]:
    try:
        _compare(case, mill.run(job, case.model, opset=opset).model, runs)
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
    # ONNX Runtime crashes on a search whose step lacks a part.
    if "GreedySearch" not in judge.operators(case.model):
        case = shrink(case, functools.partial(_fails, check, mill, type(error)))
    try:
        check(mill, case, _reference_runs(case))
    except Exception as smaller:
        error = smaller
    message = " ".join(str(error).split())[:600]
    return f"{type(error).__name__}: {message}\n{onnx.printer.to_text(case.model)}"


def failures(seeds: Iterable[int], counts: Counter[str]) -> Iterator[str]:
    """Counts the graphs and runs that were compared, and the graphs that each pass changed."""
    with Mill() as mill:
        for seed in seeds:
            case = generate(seed)
            runs = _reference_runs(case)
            counts.update({"graphs" if runs else "graphs that do not run": 1, "runs": len(runs)})
            rng = random.Random(-seed - 1)
            job, opset = rng.choice(["convert", "convert", "optimize"]), rng.choice(OPSETS)
            checks: dict[str, Any] = {
                "optimize": _check_optimize,
                "optimize --target ort-cpu": _check_target,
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
    arguments = parser.parse_args()
    counts: Counter[str] = Counter()
    seeds = range(arguments.first, arguments.first + arguments.count)
    for failure in failures(seeds, counts):
        print(failure, flush=True)
    print(dict(counts))
    return 1 if counts["failures"] else 0


if __name__ == "__main__":
    sys.exit(main())
