"""Other tools' quantizations of a Llama checkpoint, for tests.bench.language_model."""

import importlib.util
import json
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tests.bench import harness
from tests.bench.harness import Arrays
from tests.bench.quantization_accuracy import Rows

# The logits of one sample, with a row for each token.
Predictor = Callable[[Arrays], Rows]

_ENVIRONMENT = Path(__file__).resolve().parents[2] / "tools/environment"
_BLOCK = 32


@dataclass(frozen=True)
class Closeness:
    divergence: float
    agreement: float


@dataclass(frozen=True)
class Trial:
    """The protocol, as text for a tool that reads text, and as tokens for the others."""

    repo: str
    judging_text: str
    judging: list[Arrays]
    calibration_text: str
    calibration: list[Arrays]
    judge: Callable[[Predictor], Closeness]


# A label, the bytes of the result, and how close it is.
Results = Iterator[tuple[str, int, Closeness]]


def _run(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} failed: {done.stderr[-2000:]}")
    return done.stdout


def _checkpoint(repo: str) -> Any:
    import torch
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(repo, dtype=torch.float32).eval()


def _write_gguf(repo: str, path: Path) -> None:
    """In float32. conda-forge's llama.cpp comes without its converter."""
    import gguf
    from huggingface_hub import hf_hub_download

    model = _checkpoint(repo)
    config = model.config
    tokenizer = json.loads(Path(hf_hub_download(repo, "tokenizer.json")).read_text())["model"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(tokenizer["vocab"], key=tokenizer["vocab"].get))
    writer.add_token_merges(tokenizer["merges"])
    writer.add_add_bos_token(False)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        values = parameter.detach().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # Its rotary embedding pairs neighbours, where the checkpoint's pairs the two halves.
            halves = values.reshape(-1, 2, config.head_dim // 2, config.hidden_size)
            values = halves.swapaxes(1, 2).reshape(values.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def llama_cpp(trial: Trial, folder: Path) -> Results:
    """Judged by its own tool, against its own float32. Its files include the tokenizer."""
    tools = Path(_run(_ENVIRONMENT, "llama").strip()) / "bin"
    original, result, importance = (folder / f"{it}.gguf" for it in ("f32", "result", "imatrix"))
    _write_gguf(trial.repo, original)

    def read(tool: str, model: Path, text: str, samples: list[Arrays], *flags: object) -> str:
        (folder / "text").write_text(text, encoding="utf-8")
        rows = ["-c", samples[0]["input_ids"].size, "--chunks", len(samples)]
        return _run(tools / tool, "-m", model, "-f", folder / "text", *rows, *flags)

    def judge(model: Path, *flags: str) -> str:
        base = ["--kl-divergence-base", folder / "logits"]
        return read("llama-perplexity", model, trial.judging_text, trial.judging, *base, *flags)

    judge(original)
    flags = ["--no-ppl", "--process-output", "-o", importance]
    read("llama-imatrix", original, trial.calibration_text, trial.calibration, *flags)
    for label, kind, *options in (
        ("Q4_1 throughout", "Q4_1", "--pure"),
        ("IQ4_NL", "IQ4_NL"),
        ("Q4_K_M", "Q4_K_M"),
    ):
        _run(tools / "llama-quantize", "--imatrix", importance, *options, original, result, kind)
        report = judge(result, "--kl-divergence")
        (divergence,) = re.findall(r"Mean +KLD: +([\d.]+)", report)
        (percent,) = re.findall(r"Same top p: +([\d.]+)", report)
        yield (
            f"llama.cpp, {label}, importance matrix",
            result.stat().st_size,
            Closeness(float(divergence), float(percent) / 100),
        )


def predictor(model: Path) -> Predictor:
    """In ONNX Runtime at default settings."""
    session = harness.session(model)
    inputs = [it.name for it in session.get_inputs()]
    return lambda feeds: session.run(["logits"], {it: feeds[it] for it in inputs})[0][0]


def run_model_builder(repo: str, folder: Path, *options: str) -> Path:
    """onnxruntime-genai's, for 4 bits on a CPU. Returns the model that it writes in `folder`."""
    package = importlib.util.find_spec("onnxruntime_genai")
    assert package and package.origin
    script = Path(package.origin).with_name("models") / "builder.py"
    job = ["-m", repo, "-o", folder, "-c", folder.with_name("hub"), "-p", "int4", "-e", "cpu"]
    _run(sys.executable, script, *job, "--extra_options", "hf_token=false", *options)
    return folder / "model.onnx"


def model_builder(trial: Trial, folder: Path) -> Results:
    """It takes no samples."""
    for method in ("k_quant", "k_quant_mixed"):
        model = run_model_builder(trial.repo, folder / method, f"algo_config={method}")
        size = sum(it.stat().st_size for it in harness.model_files(model))
        yield f"Microsoft's model builder, `{method}`", size, trial.judge(predictor(model))


def _to_nearest(weight: Any) -> Any:
    blocks = weight.reshape(-1, _BLOCK)
    low, high = blocks.aminmax(dim=1, keepdim=True)
    scales = (high - low) / 15
    zero_points = (-low / scales).round()
    codes = ((blocks / scales).round() + zero_points).clamp(0, 15)
    return ((codes - zero_points) * scales).reshape(weight.shape)


def gptq(trial: Trial, _folder: Path) -> Results:
    """Intel Neural Compressor's, in torch: with zero points and act-order.

    It leaves the tied embedding alone, which is rounded to nearest here so that the sizes compare.
    The size is that of the codes, the zero points and float16 scales, without a graph or the
    table of groups.
    """
    import torch
    from neural_compressor.torch.quantization import GPTQConfig, convert, prepare

    model = _checkpoint(trial.repo)
    model.config.use_cache = False
    bits = model.num_parameters() * (4 + (4 + 16) / _BLOCK)
    config = GPTQConfig(use_sym=False, group_size=_BLOCK, act_order=True)
    with torch.no_grad():
        table = model.get_input_embeddings().weight
        table.copy_(_to_nearest(table))
        model = prepare(model, config)
        for feeds in trial.calibration:
            model(torch.from_numpy(feeds["input_ids"]))
        model = convert(model)
        closeness = trial.judge(
            lambda feeds: np.asarray(model(torch.from_numpy(feeds["input_ids"])).logits[0].float())
        )
    yield "Neural Compressor's GPTQ", int(bits / 8), closeness


PEERS: dict[str, Callable[[Trial, Path], Results]] = {
    "llama.cpp": llama_cpp,
    "builder": model_builder,
    "gptq": gptq,
}
