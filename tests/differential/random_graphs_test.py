from collections import Counter

import pytest

from tests.differential import random_graphs
from tests.differential.generator.graphs import generate
from tests.differential.mill import Mill

GRAPHS = 400
PASSES = """apply-algebra fold-constants fold-into-weights fold-shapes form-gemm inline-branches
    inline-functions merge-broadcasts merge-casts merge-clips merge-concats merge-constants
    merge-pads merge-repeats merge-reshapes merge-slices merge-transposes remove-identities
    remove-sequences fuse-gelu"""


def test_results_agree():
    counts = Counter()
    failures = list(random_graphs.failures(range(GRAPHS), counts))
    assert not failures, "\n".join(failures)
    assert counts["graphs"] > 0.95 * GRAPHS
    assert counts["opset converted"] > 0.5 * GRAPHS
    assert [name for name in PASSES.split() if counts[name] == 0] == []


def test_a_seed_gives_one_graph():
    assert generate(7).model == generate(7).model != generate(8).model


def test_a_wrong_rewrite_is_found_and_shrunk(monkeypatch: pytest.MonkeyPatch):
    honest = Mill.run

    def forgetful(self, job, model, **flags):
        result = honest(self, job, model, **flags)
        for node in result.model.graph.node:
            if node.op_type == "Abs":
                node.op_type = "Identity"
        return result

    monkeypatch.setattr(Mill, "run", forgetful)
    failure = next(random_graphs.failures(range(GRAPHS), Counter()))
    assert "= Abs" in failure
    assert len(failure.splitlines()) < 15, failure
