"""Judges what is made of the exports of tools/models."""

from tests.passes.fusion import support
from tests.support import judge
from tools import models

_CAUSAL = ("clip", "gemma2", "gpt2", "gptneox", "llama", "mistral", "mixtral", "qwen2", "qwen3moe")


def assert_same_results(name, session, tolerance=1e-4):
    original = judge.session(models.path(name))
    for batch, length, padding, past in support.SHAPES:
        feeds = models.feeds(name, batch, 1 if past and "merged" in name else length, padding, past)
        support.assert_agree(session, original, feeds, name.split("-")[1] in _CAUSAL, tolerance)
