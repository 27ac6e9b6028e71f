"""Node counts and latency after `optimize`, beside the other simplifiers.

    tools/models/python -m tests.bench.simplification [MODEL...] [--latency] [--operators]

The peers' outputs are kept in the cache folder, by version, so that only the first run is slow.
A peer counts only where its output passes the checker and agrees with the original.
"""

import argparse
import json
import subprocess
from collections import Counter
from importlib.metadata import version
from pathlib import Path

import onnx

from tests.bench import harness, peers
from tests.support import judge
from tools import models

PEERS = ["onnxslim", "onnxsim", "onnxscript", "onnxoptimizer"]
FAMILIES = ["bert", "albert", "gpt2", "t5", "whisper", "vit", "llama"]
MODELS = [
    *(f"tiny-{it}-{way}-tf5" for it in FAMILIES for way in ("eager-script", "sdpa-dynamo")),
    "tiny-resnet-dynamo-tf5",
    "tiny-whisper-merged-optimum-tf4",
    "tiny-llama-past-optimum-tf4",
    "minilm",
    "whisper-tiny",
    "resnet-50",
    "piper",
]
TOLERANCE = 1e-4


def count(model: Path) -> Counter[str]:
    """Constant nodes are left out: they are initializers in another spelling."""
    loaded = onnx.load(model, load_external_data=False)
    operators = judge.operators(loaded)
    operators.update(node.op_type for function in loaded.functions for node in function.node)
    del operators["Constant"]
    return operators


def samples(name: str) -> list[harness.Arrays]:
    return [models.feeds(name, 1, 9), models.feeds(name, 2, 16, "right", past=4, seed=1)]


def is_right(verdict: harness.Verdict) -> bool:
    return verdict.problem is None and verdict.error <= TOLERANCE


def peer_output(peer: str, name: str, reference: harness.Reference) -> Path | None:
    source = models.path(name)
    folder = source.parents[2] / "peers" / f"{peer}-{version(peer)}" / name
    output, record = folder / source.name, folder / "right.json"
    if not record.exists():
        folder.mkdir(parents=True, exist_ok=True)
        command = peers.PEERS[peer].command(source, output)
        failure = harness.run(command, harness.Limits(12 << 30, 300)).failure
        record.write_text(json.dumps(not failure and is_right(reference.judge(output))))
    return output if json.loads(record.read_text()) else None


def compare(name: str, arguments: argparse.Namespace) -> list[object]:
    source = models.path(name)
    reference = harness.Reference(source, samples(name))
    outputs = {peer: peer_output(peer, name, reference) for peer in PEERS}
    counts = {peer: count(path) for peer, path in outputs.items() if path}
    best = min(counts, key=lambda peer: counts[peer].total(), default=None)
    with harness.scratch() as folder:
        ours = folder / source.name
        command = [arguments.binary, "optimize", source, "-o", ours]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        verdict, operators = reference.judge(ours), count(ours)
        row: list[object] = [name, count(source).total()]
        row += [counts[peer].total() if peer in counts else "wrong" for peer in PEERS]
        row.append(operators.total() if is_right(verdict) else f"wrong: {verdict}")
        if arguments.operators and best:
            more, fewer = operators - counts[best], counts[best] - operators
            row.append(f"+{dict(more)} -{dict(fewer)}")
        if arguments.latency:
            rivals = {"ours": ours, "original": source, "peer": outputs.get(best or "") or source}
            rounds = 300 if name.startswith("tiny") else 15
            times = harness.latencies(rivals, samples(name)[1], rounds, threads=1)
            row += [f"{times['ours'] / times[it]:.2f}" for it in ("original", "peer")]
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--binary", default="bazel-bin/cli/onnxmill")
    parser.add_argument("--latency", action="store_true", help="time ONNX Runtime on the outputs")
    parser.add_argument("--operators", action="store_true", help="show where we differ")
    arguments = parser.parse_args()
    header = ["Model", "Original", *(f"{peer} {version(peer)}" for peer in PEERS), "onnxmill"]
    header += ["Against the best peer"] * arguments.operators
    header += ["Time / original's", "Time / best peer's"] * arguments.latency
    models.ensure(*arguments.models)
    print(harness.table(header, [compare(name, arguments) for name in arguments.models]))
    print(f"\nONNX Runtime {version('onnxruntime')}; {harness.machine()}")


if __name__ == "__main__":
    main()
