"""The committed exports, at other opsets and with fixed sizes."""

import numpy as np
import onnx
import pytest

from tests.support import command, judge

EXPORTS = ["bert", "gpt2", "llama", "resnet", "vit", "whisper_merged"]


def feeds(session):
    """A batch of two, with four tokens and an empty cache."""
    rng = np.random.default_rng(0)
    for it in session.get_inputs():
        rest = [
            size if isinstance(size, int) else 0 if "past" in size else 4 for size in it.shape[1:]
        ]
        if it.type == "tensor(bool)":
            yield it.name, np.array([False])
        elif it.type == "tensor(float)":
            yield it.name, rng.standard_normal([2, *rest], np.float32)
        else:
            yield it.name, np.ones((2, 4), np.int64) if rest else np.arange(4)


def check(name, job, flags, folder):
    source, output = command.TESTDATA / f"exports/tiny_{name}.onnx", folder / "out.onnx"
    original = judge.session(source)
    values = dict(feeds(original))
    command.run(job, source, "-o", output, *flags(values))
    onnx.checker.check_model(output, full_check=True)
    result = judge.session(output)
    judge.assert_close(result.run(None, values), original.run(None, values), 1e-5)
    return result, values


@pytest.mark.parametrize("job", ["convert", "optimize"])
@pytest.mark.parametrize("opset", [12, 26])
@pytest.mark.parametrize("name", EXPORTS)
def test_another_opset(name, opset, job, tmp_path):
    check(name, job, lambda _: ["--opset", opset], tmp_path)


@pytest.mark.parametrize("name", EXPORTS[:-1])
def test_fixed_input_shapes_give_fixed_output_shapes(name, tmp_path):
    def flags(values):
        return [f"--input-shape={key}:{','.join(map(str, it.shape))}" for key, it in values.items()]

    result, values = check(name, "convert", flags, tmp_path)
    assert [it.shape for it in result.get_outputs()] == [
        list(it.shape) for it in result.run(None, values)
    ]
