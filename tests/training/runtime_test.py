"""Our artifacts in ONNX Runtime's training build, and its checkpoints in onnxmill."""

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.support import command, judge
from tests.training import support

api = support.training_api()

RNG = np.random.default_rng(0)
X = RNG.normal(size=(16, 4)).astype(np.float32)
TARGET = (X[:, :3] > 0).astype(np.float32)


def load(folder, checkpoint="checkpoint", values=None, rate=0.02):
    state = api.CheckpointState.load_checkpoint(folder / checkpoint)
    module = api.Module(folder / "training_model.onnx", state, folder / "eval_model.onnx")
    if values is not None:
        module.copy_buffer_to_parameters(values, False)
    optimizer = api.Optimizer(folder / "optimizer_model.onnx", module)
    optimizer.set_learning_rate(rate)
    return state, module, optimizer


def train(module, optimizer, inputs, steps=20):
    module.train()
    losses = []
    for _ in range(steps):
        losses.append(float(module(*inputs)))
        optimizer.step()
        module.lazy_reset_grad()
    return losses


@pytest.mark.parametrize("layout", ["never", "always"])
@pytest.mark.parametrize("optimizer_name", ["adamw", "sgd"])
@pytest.mark.parametrize("loss", ["mse", "l1", "cross-entropy", "bce-with-logits"])
def test_training_and_the_way_back(loss, optimizer_name, layout, tmp_path, monkeypatch):
    assert onnxruntime.__version__.startswith("1.19")
    proto = support.model(support.MLP)
    flags = ["--loss", loss, "--optimizer", optimizer_name, "--external-data", layout]
    support.generate(proto, tmp_path, *flags, "--frozen", "b1")
    assert (tmp_path / "out/checkpoint.data").exists() == (layout == "always")
    state, module, optimizer = load(tmp_path / "out")
    inputs = X, X[:, :3].argmax(1) if loss == "cross-entropy" else TARGET
    losses = train(module, optimizer, inputs)
    assert losses[-1] < 0.95 * losses[0]
    module.eval()
    assert float(module(*inputs)) < 0.95 * losses[0]

    state.properties["epoch"], state.properties["score"], state.properties["by"] = 3, 0.5, "test"
    api.CheckpointState.save_checkpoint(state, tmp_path / "trained", include_optimizer_state=True)
    found = command.report("inspect", tmp_path / "trained")
    assert found["properties"] == {"epoch": 3, "score": 0.5, "by": "test"}
    assert found["optimizer_groups"] == [
        {"name": "group0", "step": 20, "initial_learning_rate": pytest.approx(0.001)}
    ]
    assert len(found["files"]) == (2 if layout == "always" else 1)
    command.run(
        "convert",
        tmp_path / "in.onnx",
        "--checkpoint",
        tmp_path / "trained",
        "-o",
        tmp_path / "back.onnx",
    )
    before, after = support.weights(proto), support.weights(onnx.load(tmp_path / "back.onnx"))
    for name, values in after.items():
        np.testing.assert_array_equal(values, state.parameters[name].data)
        assert np.array_equal(values, before[name]) == (name == "b1")

    monkeypatch.chdir(tmp_path)  # With external data, the runtime refuses an absolute path.
    module.export_model_for_inferencing("exported.onnx", ["y"])
    ours, theirs = (
        judge.session(tmp_path / it).run(None, {"x": X}) for it in ("back.onnx", "exported.onnx")
    )
    judge.assert_close(ours, theirs, 1e-6)


@pytest.mark.parametrize(
    ("pool", "expected"),
    [
        ("AveragePool<count_include_pad=1, ", [[2, 3.5], [6.5, 8]]),
        ("AveragePool<pads=[1,1,1,1], ", [[0, 1.5], [4.5, 6]]),
        ("MaxPool<pads=[1,1,1,1], ", [[0, 2], [6, 8]]),
    ],
)
def test_pools_round_up_as_in_torch(pool, expected, tmp_path):
    text = f"""g (float[1,1,H,W] x) => (float[1,1,A,B] y) <float[1,1,1,1] w = {{0}}> {{
      s = Add (x, w)  y = {pool} kernel_shape=[2,2], strides=[2,2], ceil_mode=1> (s)
    }}"""
    support.generate(support.model(text, opset=19), tmp_path, "--extra-output", "y")
    state, module, _ = load(tmp_path / "out")
    _, y = module(np.arange(9, dtype="f").reshape(1, 1, 3, 3), np.zeros((1, 1, 2, 2), "f"))
    np.testing.assert_allclose(y[0, 0], expected)
    np.testing.assert_allclose(state.parameters["w"].grad, 2 * np.mean(expected), rtol=1e-6)


def test_gradients_accumulate_until_they_are_reset(tmp_path):
    proto = support.model(support.MLP)
    support.generate(proto, tmp_path, "--portable")
    feeds = support.weights(proto) | {"x": X, "target": TARGET}
    (once,) = judge.session(tmp_path / "out/gradient_model.onnx").run(["w1_grad"], feeds)
    state, module, _ = load(tmp_path / "out")
    for factor in (1, 2, 1):
        if factor == 1:
            module.lazy_reset_grad()
        module(X, TARGET)
        np.testing.assert_allclose(state.parameters["w1"].grad, factor * once, rtol=1e-4, atol=1e-6)


def test_a_nominal_checkpoint_trains_once_it_is_filled(tmp_path):
    support.generate(support.model(support.MLP), tmp_path, "--nominal-checkpoint", "--frozen", "w1")
    _, full, full_optimizer = load(tmp_path / "out")
    values = full.get_contiguous_parameters(False)
    _, nominal, optimizer = load(tmp_path / "out", "nominal_checkpoint", values)
    assert train(nominal, optimizer, (X, TARGET)) == pytest.approx(
        train(full, full_optimizer, (X, TARGET))
    )


@pytest.mark.parametrize("family", ["albert", "bert", "gpt2", "llama", "resnet", "vit"])
def test_exports_train(family, tmp_path):
    path = command.TESTDATA / f"exports/tiny_{family}.onnx"
    command.run("train-artifacts", path, "-o", tmp_path, "--requires-grad", ".*", "--loss", "mse")
    original, feeds = judge.session(path), {}
    for it in original.get_inputs():
        free = [2, 3, 32, 32] if family in ("resnet", "vit") else [2, 5, 0, 0]
        shape = [
            size if isinstance(size, int) else free[axis] for axis, size in enumerate(it.shape)
        ]
        is_float = it.type == "tensor(float)"
        feeds[it.name] = (
            RNG.normal(size=shape).astype("f") if is_float else np.ones(shape, np.int64)
        )
    target = RNG.normal(size=original.run(None, feeds)[0].shape).astype("f")
    _, module, optimizer = load(tmp_path, rate=3e-3)
    losses = train(module, optimizer, [*feeds.values(), target])
    assert losses[-1] < 0.95 * losses[0]


def test_recomputation_trains_to_the_same_weights_and_statistics(tmp_path):
    units = "".join(
        f"a{i} = MatMul (x{i}, w{i}) "
        f"n{i}, m{i}_new, v{i}_new = BatchNormalization<training_mode=1> "
        f"(a{i}, pos{i}, c{i}, m{i}, posv{i}) "
        f"r{i} = Relu (n{i}) x{i + 1} = Add (x{i}, r{i}) "
        for i in range(3)
    )
    weights = ", ".join(
        f"float[4,4] w{i}, float[4] pos{i}, float[4] c{i}, float[4] m{i}, float[4] posv{i}"
        for i in range(3)
    )
    proto = support.model(
        f"g (float[N,4] x0) => (float[N,3] y) <{weights}, float[4,3] head> "
        f"{{ {units} y = MatMul (x3, head) }}"
    )
    results = []
    for flags in ([], ["--recompute", "layers"]):
        folder = tmp_path / str(len(flags))
        folder.mkdir()
        printed = support.generate(
            proto, folder, "--loss=cross-entropy", "--optimizer=sgd", *flags
        ).stdout
        state, module, optimizer = load(folder / "out")
        labels = np.where(np.arange(16) % 4 == 0, -100, X[:, :3].argmax(1))
        losses = train(module, optimizer, (X, labels))
        results.append(
            [np.array(losses), *(state.parameters[it].data for it in ("w0", "m0", "posv1"))]
        )
    assert "whole blocks" in printed
    assert losses[-1] < 0.9 * losses[0]
    judge.assert_close(results[1], results[0], 1e-5)
