"""Generates from decoders: an original one row at a time, and a result as its loop would."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from tests.support import command, judge

# Three lengths, of which two pass a window of four tokens. None has the token for padding, 0.
PROMPTS = [[5, 9, 14, 3, 27, 8, 11, 21, 6], [7, 4, 18], [12, 30, 5, 5, 17, 26]]
EXPORTS = [
    *(command.TESTDATA / "exports" / f"tiny_{it}.onnx" for it in ("llama", "gpt2")),
    *sorted((command.TESTDATA / "decoders").glob("*.onnx")),
]
_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(int64)": np.int64,
    "tensor(bool)": np.bool_,
}


def empty_caches(session: Any, batch: int, length: int) -> dict[str, Any]:
    return {
        it.name: np.zeros((batch, it.shape[1], length, it.shape[3]), _TYPES[it.type])
        for it in session.get_inputs()
        if len(it.shape) == 4
    }


def greedy(original: Any, prompt: list[int], count: int) -> tuple[list[int], list[Any]]:
    """The next tokens, and the logits that chose each. The caches follow the logits, in order."""
    caches, fresh, tokens, scores = empty_caches(original, 1, 0), prompt, [], []
    for step in range(count):
        positions = np.arange(len(prompt) + step)[-len(fresh) :]
        known = caches | {"position_ids": positions[None], "cache_position": positions}
        known["attention_mask"] = np.ones((1, len(prompt) + step), np.int64)
        feeds = {
            it.name: known.get(it.name, np.array([fresh])).astype(_TYPES[it.type])
            for it in original.get_inputs()
        }
        logits, *presents = original.run(None, feeds)
        caches = dict(zip(caches, presents, strict=False))
        scores.append(logits[0, -1])
        fresh = [int(scores[-1].argmax())]
        tokens += fresh
    return tokens, scores


def assert_same_logits(
    original: Path, result: Path, prompts: list[list[int]] = PROMPTS, tolerance: float = 1e-4
) -> None:
    """In a batch that is padded on the right, with one buffer for each past and its present."""
    steps = 6
    reference = judge.session(original)
    expected = [greedy(reference, prompt, steps) for prompt in prompts]
    width = max(map(len, prompts))
    for optimized in (False, True):
        session = judge.session(result, optimized)
        ids = np.array([prompt + [0] * (width - len(prompt)) for prompt in prompts])
        mask = (np.arange(width) < np.array([[len(it)] for it in prompts])).astype(np.int64)
        caches = empty_caches(session, len(prompts), width + steps + 3)
        for step in range(steps):
            binding = session.io_binding()
            binding.bind_cpu_input("input_ids", ids)
            binding.bind_cpu_input("attention_mask", mask)
            binding.bind_output("logits")
            for name, cache in caches.items():
                place = ("cpu", 0, cache.dtype.type, cache.shape, cache.ctypes.data)
                binding.bind_input(name, *place)
                binding.bind_output(name.replace("past_key_values", "present"), *place)
            session.run_with_iobinding(binding)
            logits = binding.get_outputs()[0].numpy()
            judge.assert_close(list(logits), [it[step][None] for _, it in expected], tolerance)
            ids = np.array([[tokens[step]] for tokens, _ in expected])
            mask = np.pad(mask, ((0, 0), (0, 1)), constant_values=1)


def steps_with_left_padding(
    original: Path, result: Path, prompts: list[list[int]], steps: int
) -> tuple[list[dict[str, Any]], list[Any]]:
    """The inputs of each step as transformers.js gives them, with the caches that the result makes
    on a CPU; and the logits that the original gives each row alone."""
    reference, session = judge.session(original), judge.session(result)
    alone = [greedy(reference, prompt, steps) for prompt in prompts]
    width = max(map(len, prompts))
    ids = np.array([[0] * (width - len(prompt)) + prompt for prompt in prompts])
    mask, caches, runs = (ids > 0).astype(np.int64), empty_caches(session, len(prompts), 0), []
    for step in range(steps):
        runs.append(caches | {"input_ids": ids, "attention_mask": mask})
        caches = dict(zip(caches, session.run(None, runs[-1])[1:], strict=True))
        ids = np.array([[tokens[step]] for tokens, _ in alone])
        mask = np.pad(mask, ((0, 0), (0, 1)), constant_values=1)
    return runs, [np.array([it[step][None] for _, it in alone]) for step in range(steps)]


def export_folder(model: Path, folder: Path, **config: object) -> Path:
    """As Optimum leaves one."""
    folder.mkdir()
    (folder / "model.onnx").symlink_to(model)
    settings = {"max_position_embeddings": 64, "pad_token_id": 0, "eos_token_id": 95} | config
    (folder / "config.json").write_text(json.dumps(settings))
    return folder


def generate_in_genai(folder: Path, prompts: list[list[int]], count: int) -> list[list[int]]:
    """Greedy tokens from onnxruntime-genai, which stops at the token for the end."""
    import onnxruntime_genai as genai

    model = genai.Model(str(folder))
    padding = json.loads((folder / "genai_config.json").read_text())["model"]["pad_token_id"]
    width = max(map(len, prompts))
    settings = genai.GeneratorParams(model)
    settings.set_search_options(batch_size=len(prompts), max_length=width + count, do_sample=False)
    generator = genai.Generator(model, settings)
    rows = [prompt + [padding] * (width - len(prompt)) for prompt in prompts]
    generator.append_tokens(np.array(rows, np.int32))
    while not generator.is_done():
        generator.generate_next_token()
    return [generator.get_sequence(row)[width:].tolist() for row in range(len(prompts))]


def assert_same_tokens_in_genai(
    original: Path, folder: Path, prompts: list[list[int]] = PROMPTS, count: int = 12
) -> None:
    """For each prompt alone, and for all in one batch."""
    ends = json.loads((folder / "genai_config.json").read_text())["model"]["eos_token_id"]
    reference = judge.session(original, optimized=True)
    alone = [generate_in_genai(folder, [prompt], count)[0] for prompt in prompts]
    together = generate_in_genai(folder, prompts, count)
    compared = 0
    for prompt, *results in zip(prompts, alone, together, strict=True):
        expected = greedy(reference, prompt, count)[0]
        length = next((i for i, it in enumerate(expected) if np.isin(it, ends)), count)
        assert [it[:length] for it in results] == [expected[:length]] * 2
        compared += length
    assert compared >= count / 2
