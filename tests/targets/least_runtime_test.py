"""The runtime that a report names, against the one that is installed."""

import os

import onnx
import onnxruntime
import pytest

from tests.support import command, judge

INSTALLED = tuple(map(int, onnxruntime.__version__.split(".")[:2]))

DOMAINS = '"my.own" : 1, "com.microsoft" : 1'

# The IR version, the opset, the graph, and the least release with its reason.
MODELS = {
    "plain": (8, 17, "(float[2] x) => (float[2] y) { y = Neg (x) }", "1.24", "the oldest"),
    "float16, which the CPU widens": (
        *(8, 17, "(float16[2] x) => (float16[2] y) { y = Cos (x) }"),
        *("1.24", "the oldest"),
    ),
    "a definition in place of a kernel": (
        *(8, 18, "(float[2] x) => (float[2] y) { y = Mish (x) }"),
        *("1.24", "the oldest"),
    ),
    "a new opset": (13, 26, "(float[2] x) => (float[2] y) { y = Neg (x) }", "1.25", "opset 26"),
    "a new IR version": (
        *(14, 21, "(float[2] x) => (float[2] y) { y = Neg (x) }"),
        *("1.32", "IR version 14"),
    ),
    "a new kernel": (
        *(10, 22, "(float[2,2] x) => (float[2,2] y) { y = LpNormalization (x) }"),
        *("1.25", "LpNormalization"),
    ),
    "a new type": (8, 17, "(double[2] x) => (double[2] y) { y = Cos (x) }", "1.29", "on double"),
    "a new type in a branch": (
        8,
        17,
        """(bool c, double[2] x) => (double[2] y) { y = If (c) <
            then_branch = a () => (double[2] p) { p = Cos (x) },
            else_branch = b () => (double[2] q) { q = Neg (x) }> }""",
        *("1.29", "Cos"),
    ),
    "a new attribute": (
        12,
        25,
        """(float[1,2,4,8] x) => (float[1,2,4,8] y) {
            y = Attention <left_window_size = 1> (x, x, x) }""",
        *("1.32", "Attention"),
    ),
    "a type that the runtime spells its own operator out for": (
        *(8, 17, "(double[2] x) => (double[2] y) { y = com.microsoft.FastGelu (x) }"),
        *("1.24", "the oldest"),
    ),
    "a type that a definition has no kernels for": (
        *(9, 20, "(bfloat16[2] x) => (bfloat16[2] y) { y = Gelu (x) }"),
        *(None, "Gelu"),
    ),
    "a definition that only a later opset has": (
        *(8, 17, "(bfloat16[2] x) => (bfloat16[2] y) { y = Relu (x) }"),
        *(None, "Relu"),
    ),
    "a type without a kernel": (
        *(8, 17, "(double[2] x) => (double[2] y) { y = Acos (x) }"),
        *(None, "Acos"),
    ),
    "a definition that needs a lost kernel": (
        *(10, 22, "(float[2] x) => (float[2] y) { y = Bernoulli (x) }"),
        *(None, "Bernoulli"),
    ),
}


def save(folder, ir_version, opset, graph):
    header = f'<ir_version: {ir_version}, opset_import: ["" : {opset}, {DOMAINS}]>'
    onnx.save(onnx.parser.parse_model(f"{header} g {graph}"), folder / "in.onnx")
    return ["optimize", folder / "in.onnx", "-o", folder / "out.onnx"]


def loads(path):
    try:
        judge.session(path, optimized=True)
    except Exception:
        return False
    return True


def test_the_oldest_runtime_is_the_one_that_we_state(tmp_path):
    report = command.report(*save(tmp_path, *MODELS["plain"][:3]))
    is_stated = onnxruntime.__version__.startswith(report["least_runtime"]["version"] + ".")
    assert is_stated == (os.environ.get("ONNXMILL_TEST_OVERLAY") == "oldest")


@pytest.mark.parametrize("name", MODELS)
def test_it_loads_from_that_release_on(name, tmp_path):
    *model, version, reason = MODELS[name]
    arguments = save(tmp_path, *model)
    least, summary = command.report(*arguments)["least_runtime"], command.run(*arguments).stdout
    if version is None:
        assert least is None
        assert f"will not load the result on a CPU: it can't run {reason}" in summary
        assert not loads(tmp_path / "out.onnx")
        return
    assert (least["name"], least["version"]) == ("ONNX Runtime", version)
    assert reason in least["reason"]
    assert f"needs ONNX Runtime {version} or later" in summary
    assert loads(tmp_path / "out.onnx") == (tuple(map(int, version.split("."))) <= INSTALLED)


def test_the_gpu_has_kernels_that_the_cpu_lacks(tmp_path):
    graph = "(bfloat16[2,2] x) => (bfloat16[2,2] y) { y = MatMul (x, x) }"
    arguments = save(tmp_path, 8, 17, graph)
    assert command.report(*arguments, "--target", "ort-cpu")["least_runtime"] is None
    assert command.report(*arguments, "--target", "ort-cuda")["least_runtime"]["version"] == "1.24"


def test_a_custom_operator_is_not_judged(tmp_path):
    arguments = save(tmp_path, 8, 17, "(float[2] x) => (float[2] y) { y = my.own.Thing (x) }")
    assert command.report(*arguments)["least_runtime"]["version"] == "1.24"


def test_a_function_is_judged_too(tmp_path):
    graph = """(float[2] x) => (float[2] y) { y = my.own.Draw (x) }
        <domain: "my.own", opset_import: ["" : 22]> Draw (a) => (b) { b = RandomNormalLike (a) }"""
    summary = command.run(*save(tmp_path, 10, 22, graph), "--skip", "inline").stdout
    assert "it can't run RandomNormalLike" in summary
    assert not loads(tmp_path / "out.onnx")


def test_a_plain_copy_states_none(tmp_path):
    _, *rest = save(tmp_path, *MODELS["a new opset"][:3])
    report = command.report("convert", *rest)
    assert (report["least_runtime"], report["notes"]) == (None, [])


def test_a_cached_result_states_it_too(tmp_path):
    arguments = [*save(tmp_path, *MODELS["a new opset"][:3]), "--cache-dir", tmp_path / "cache"]
    first, second = command.report(*arguments), command.report(*arguments)
    assert second["cached"]
    assert second["least_runtime"] == first["least_runtime"]
    assert second["least_runtime"]["version"] == "1.25"
