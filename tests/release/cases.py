"""The command lines that the next release is pinned with. `pin.py` says which flags they lack.

They name the files of `inputs.py`, and write into out/. Flags are written as --name=value.
"""

from collections.abc import Iterator


def _each(flag: str, values: str, others: str = "") -> list[str]:
    return [f"--{flag}={value} {others}".strip() for value in values.split()]


_STATIC = "--int8-static --calibration=samples"

_GENERAL = [
    "--threads=1",
    *_each("max-memory", "1000000 1MiB 2MB 2048KiB 2000KB 1.5GiB 1GB 1TB 1TiB 2048K 4M 1G 1T 4mib"),
    "--temp-dir=scratch",
    *_each("log-level", "error warning info debug"),
]
_COMPARING = [
    *_each("data", "samples samples/0.npz sets sets/test_data_set_0"),
    "--tolerance=0.5",
    "--abs-tolerance=1e-3",
    "--seed=7",
    "--runtime-lib=runtime.so",
    "--custom-ops=no-such-library.so",
    "--report=out/report.json --report=out/report.md",
]
_TARGETS = _each("target", "onnx ort-cpu ort-cuda")
_TRANSFORMING = [
    *_TARGETS,
    "--opset=21",
    "--passes=simplify,fuse",
    "--skip=fold --skip=^remove",
    "--fp16 --exclude=^w$ --exclude=^v$",
    *_each("input-shape", "x:2,64 x:batch,64 x:?,64 x:-1,64"),
    *_each("dim", "N=3 N=batch N=?"),
    "--inputs=r",
    "--outputs=h,r --outputs=y",
    "--rename=x=image --rename=y=scores",
    "--freeze-inputs",
    *_each("fp16", "true false yes no 1 0"),
    "--fp16",
    "--bf16",
    "--fp32",
    "--fp16 --convert-io",
    "--fp16 --exclude-ops=Relu,Add --exclude-ops=Softmax",
    *_each("cast-strategy", "none insert-and-reduce flood-fill"),
    *_each("cast-level", "0 1 2", "--cast-strategy=flood-fill"),
    "--cast-strategy=flood-fill --cast-allow=Relu,Add --cast-allow=Softmax",
    "--int8",
    *_each("int8-range", "portable full", "--int8"),
    "--int8 --min-elements=5000",
    "--int8 --max-error=0.5 --calibration=samples",
    _STATIC,
    *_each("calibration-method", "minmax percentile entropy", _STATIC),
    "--int4",
    "--int4 --asymmetric",
    *_each("weight-bits", "4 8"),
    *_each("block-size", "16 32 64 128 256", "--int4"),
    *_each("external-data", "auto always never"),
    *_each("max-proto-size", "20KiB 2GiB"),
    "--shard-size=20KiB",
    "--align=64KiB --external-data=always",
    *_each("weights-format", "raw safetensors", "--external-data=always"),
    *_each("metadata", "auto keep split strip"),
    "--verify",
    *_each("verify", "strict rollback off false"),
    "--report=out/report.html --report=out/report.xml",
    "--cache-dir=cache",
    *(f"{flags} --verify" for flags in _COMPARING),
]
_WRITING = ["--dry-run", "--dump-dir=dump --dump-prefix=a- --fp16"]
_TRAINING = [
    *_each("loss", "mse l1 cross-entropy bce-with-logits"),
    *_each("optimizer", "adamw sgd"),
    *_each("external-data", "auto always never"),
    "--requires-grad=^w2$ --requires-grad=^b2$",
    "--requires-grad=^w --frozen=^w1$ --frozen=^b2$",
    "--loss-input=hidden",
    "--extra-output=hidden --extra-output=y",
    "--prefix=a_",
    "--nominal-checkpoint",
    "--portable",
    "--dry-run",
]
_ZOO = [
    "--filter=^a",
    "--jobs=2",
    "--timeout=600",
    "--memory-limit=64GiB",
    "--shard=1/2",
    "--latency --baseline=out/baseline.json --update-baseline",
]

_CONVERT = "convert model.onnx --output out/model.onnx"
# Each line is run as it is, and then with each variation.
_VARIED = {
    "optimize model.onnx -o out/model.onnx": [*_TRANSFORMING, *_WRITING, "--explain"],
    _CONVERT: [*_TRANSFORMING, *_WRITING],
    "zoo models --tolerance=1": [*_TRANSFORMING, *_ZOO],
    "verify model.onnx model.onnx": [*_COMPARING, "--dim=N=3"],
    "train-artifacts trainable.onnx -o out --requires-grad=^w1$ --loss=mse": _TRAINING,
    "inspect model.onnx": [],
    "passes": _TARGETS,
}
_FAILING = "--fp16 --tolerance=0"
_OTHERS = [
    "optimize trainable.onnx -o out/model.onnx --checkpoint=checkpoint",
    "convert trainable.onnx -o out/model.onnx --checkpoint=checkpoint",
    "convert model.onnx -o out/model.onnxtxt",
    "optimize mixed.onnxtxt -o out/model.onnx --cast-strategy=flood-fill",
    "optimize unknown.onnxtxt -o out/model.onnx",
    "optimize models -o out",
    "convert models -o out --dry-run",
    "convert spoilt -o out",
    "optimize model.onnx twins.onnx -o out --share-weights",
    "convert model.onnx twins.onnx -o out --share-weights",
    f"optimize model.onnx -o out/model.onnx {_FAILING} --verify --report=out/report.json",
    f"convert model.onnx -o out/model.onnx {_FAILING} --verify=rollback",
    "convert model.onnx -o out/model.onnx --fp16 --convert-io --verify",
    "inspect twins.onnx",
    "inspect absent.onnx",
    "inspect checkpoint",
    "verify abs.onnxtxt neg.onnxtxt",
    "verify abs.onnxtxt doubled.onnxtxt",
    "verify unknown.onnxtxt unknown.onnxtxt",
    "zoo manifest.json --baseline=out/baseline.json --update-baseline",
    "zoo abs.onnxtxt junk.onnx unknown.onnxtxt",
    "zoo abs.onnxtxt junk.onnx --baseline=out/baseline.json --update-baseline",
    "zoo stored/report.json --merge --baseline=stored/baseline.json",
    "optimize model.onnx -o out/model.onnx --target=none",
    "optimize junk.onnx -o out/model.onnx",
    "optimize model.onnx -o junk.onnx/model.onnx",
]


def cases(passes: list[str]) -> Iterator[tuple[str, str]]:
    """Pairs of a command line and the flags that vary it. `passes` includes the pipelines."""
    for line, variations in _VARIED.items():
        general = _GENERAL if line.startswith("inspect") else _GENERAL[:2] + _GENERAL[-5:]
        yield from ((line, flags) for flags in ["", *variations, *general])
    yield from ((line, "") for line in _OTHERS)
    yield from ((_CONVERT, f"--passes={it}") for it in passes)
