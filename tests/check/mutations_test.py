"""A short, seeded run of the mutation benchmark on the committed exports."""

import pytest

from tests.bench import faults
from tests.bench.mutation_trials import EXPORTS, PRECISIONS, committed_export, try_faults, try_sound
from tests.support import command

# The kinds of fault that an export has no room for, or only with too small an effect.
ABSENT = {
    "albert": {"epsilon"},
    "bert": {"epsilon"},
    "gpt2": {"epsilon"},
    "llama": {"bias"},
    "resnet": {"axis", "scale", "epsilon", "mask"},
    "vit": {"mask"},
}


@pytest.mark.parametrize("name", EXPORTS)
def test_planted_faults_are_caught(name):
    trials = list(try_faults(command.BINARY, committed_export(name), per_kind=1, seed=0))
    assert [it for it in trials if it.verdict != "mismatch"] == []
    assert {it.kind for it in trials} >= faults.KINDS.keys() - ABSENT.get(name, set())


def test_a_fault_without_effect_is_not_counted(monkeypatch):
    """The bias of the keys adds the same to each score of a query, which Softmax cancels."""
    subject = committed_export("bert")
    biases = dict(faults.mutants(subject.model, "bias", seed=0))
    key, value = (f"/model/encoder/layer.0/attention/self/{it}/Add" for it in ("key", "value"))
    chosen = {"bias": [(it, biases[it]) for it in (key, value)]}
    monkeypatch.setattr(faults, "mutants", lambda _, kind, seed: chosen.get(kind, []))
    assert [it.place for it in try_faults(command.BINARY, subject, per_kind=2, seed=0)] == [value]


# Each precision on another export; the benchmark tries all pairs.
@pytest.mark.parametrize(
    ("name", "precision"), list(zip([*EXPORTS, "llama"], PRECISIONS, strict=True))
)
def test_sound_results_match(name, precision):
    assert try_sound(command.BINARY, committed_export(name), precision) == ("match", "")


def test_a_rejected_result_is_counted(monkeypatch):
    monkeypatch.setitem(PRECISIONS, "fp16", ["--fp16", "--tolerance", "1e-9"])
    verdict, reason = try_sound(command.BINARY, committed_export("vit"), "fp16")
    assert verdict == "mismatch"
    assert "above 1e-09" in reason
