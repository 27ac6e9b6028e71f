import copy
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnxmill
import pytest
from onnxmill import _options, _proto

from tests.support import command, judge
from tools import keyword_types

BERT = command.TESTDATA / "exports/tiny_bert.onnx"
W = np.random.default_rng(0).normal(size=(64, 64)).astype("f")


def parse(text):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> {text}')


def linear():
    model = parse("g (float[N,64] x) => (float[N,64] y) { t = Transpose (w)  y = MatMul (x, t) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(W, "w"))
    return model


def test_the_typed_keywords_follow_the_flags():
    assert Path(_options.__file__).read_text() == keyword_types.source(), "run tools/generate"


def test_every_kind_of_source_gives_the_bytes_of_the_command(tmp_path):
    command.run("optimize", BERT, "-o", tmp_path / "command.onnx", "--fp16", "--opset", 20)
    for source in (BERT, str(BERT), BERT.read_bytes(), onnx.load(BERT), onnxmill.load(BERT)):
        direct = onnxmill.optimize(
            source, tmp_path / "a.onnx", fp16=True, opset=20, int8=False, target=None
        )
        onnxmill.optimize(source, fp16=True, opset=20).save(tmp_path / "b.onnx")
        direct.save(tmp_path / "c.onnx")
        assert len({it.read_bytes() for it in tmp_path.iterdir()}) == 1
        assert direct.report["after"]["opset"] == 20 and "all nodes" in str(direct.report)


def test_a_large_proto_passes_whole_and_stays_unchanged(tmp_path, monkeypatch):
    monkeypatch.setattr(_proto, "_LARGE", 200)
    proto = parse("""g (bool c) => (float[64,64] y) {
      y = If (c) <then_branch = t () => (float[64,64] a) { a = Neg (w) },
                  else_branch = e () => (float[64,64] b) { b = Constant <value = float {0}> () }>
    }""")
    proto.graph.node[0].attribute[1].g.node[0].attribute[0].t.CopyFrom(
        onnx.numpy_helper.from_array(W.T)
    )
    proto.graph.initializer.append(onnx.helper.make_tensor("w", 1, W.shape, W.ravel()))
    proto.graph.initializer.append(onnx.helper.make_tensor("ints", 7, [999], range(-500, 499)))
    onnx.helper.set_model_props(proto, {"key": "value"})
    unknown = b"\xa0\x06\x07" + b"\xaa\x06\x02hi" + b"\xb5\x06abcd"
    for message in (proto, proto.graph, proto.graph.initializer[0]):
        message.MergeFromString(unknown)
    before = proto.SerializeToString()
    assert _proto.is_large(proto)
    onnxmill.convert(proto, tmp_path / "streamed.onnx", temp_dir=tmp_path)
    onnxmill.convert(before, tmp_path / "whole.onnx")
    assert len({it.read_bytes() for it in tmp_path.iterdir()}) == 1
    assert proto.SerializeToString() == before
    assert onnxmill.verify(proto, onnxmill.optimize(proto))


def test_a_proto_finds_its_data_in_a_folder(tmp_path, monkeypatch):
    onnx.save(linear(), tmp_path / "m.onnx", save_as_external_data=True, location="m.bin")
    proto = onnx.load(tmp_path / "m.onnx", load_external_data=False)
    np.testing.assert_array_equal(onnxmill.load(proto, folder=tmp_path).weights["w"], W)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(onnxmill.ModelError, match="`folder`"):
        onnxmill.load(proto)


def test_a_file_that_was_written_to_is_not_read(tmp_path):
    proto = linear()
    proto.graph.node[0].op_type = "Abs"
    onnx.save(proto, tmp_path / "m.onnx")
    model = onnxmill.load(tmp_path / "m.onnx")
    proto.producer_name = "this moves the weight"
    onnx.save(proto, tmp_path / "m.onnx")
    for read in (lambda: model.weights["w"], lambda: onnxmill.optimize(model, tmp_path / "o.onnx")):
        with pytest.raises(onnxmill.IoError, match="changed after"):
            read()
    assert not (tmp_path / "o.onnx").exists()


def test_no_edit_of_weights_is_lost_or_shared():
    model = onnxmill.load(linear())
    with pytest.raises(ValueError, match="read-only"):
        model.weights["w"][:] = 0
    with pytest.raises(AttributeError):
        model.weights = {}
    for other in (copy.copy(model), copy.deepcopy(model)):
        other.weights["w"] = W.T
        np.testing.assert_array_equal(model.weights["w"], W)
    with pytest.raises(TypeError):
        model.save(None)


def test_a_saved_result_borrows_nothing(tmp_path):
    model, array = onnxmill.load(linear()), W.copy()
    model.weights["w"] = array
    result = onnxmill.convert(model, tmp_path / "m.onnx")
    array[:] = 0
    np.testing.assert_array_equal(result.weights["w"], W)


def test_a_model_in_memory_has_a_size():
    report = onnxmill.optimize(linear(), fp16=True, dry_run=False).report
    assert report["before"]["bytes"] == pytest.approx(W.nbytes, abs=500)
    assert report["after"]["bytes"] == pytest.approx(W.nbytes / 2, abs=500)


def test_jobs_run_while_python_exits(tmp_path):
    script = f"""import atexit, threading, onnxmill
def later():
    threading.main_thread().join()
    onnxmill.convert("{BERT}", "thread.onnx")
threading.Thread(target=later).start()
atexit.register(onnxmill.convert, "{BERT}", "exit.onnx")"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert {it.name for it in tmp_path.iterdir()} == {"thread.onnx", "exit.onnx"}


def test_weights_go_in_and_out():
    model = onnxmill.load(linear())
    snapshot = onnxmill.load(model)
    model.weights["w"] = (2 * W).T
    np.testing.assert_array_equal(snapshot.weights["w"], W)
    (folded,) = onnxmill.optimize(model, fp16=True).weights.values()
    np.testing.assert_array_equal(folded, (2 * W).astype(np.float16))
    for wrong in (W[:2], W.astype(np.float64)):
        with pytest.raises(onnxmill.UsageError, match="'w'"):
            model.weights["w"] = wrong
    with pytest.raises(KeyError):
        model.weights["v"] = W
    (y,) = judge.session(model.to_proto().SerializeToString()).run(
        None, {"x": np.eye(64, dtype="f")}
    )
    np.testing.assert_array_equal(y, 2 * W)


@pytest.mark.parametrize(
    ("declared", "array"),
    [
        ("float[64,64]", W.astype(">f4")),
        ("bfloat16[64,N]", W.astype(ml_dtypes.bfloat16)),
        ("int4[3]", np.array([1, -2, 3], ml_dtypes.int4)),
        ("int64", np.int64(7)),
        ("bool[0]", np.zeros(0, bool)),
    ],
)
def test_an_input_becomes_a_weight(declared, array):
    model = onnxmill.load(parse(f"g ({declared} w) => ({declared} y) {{ y = Identity (w) }}"))
    model.weights["w"] = array
    graph = model.to_proto().graph
    assert not graph.input
    for result in (model.weights["w"], onnx.numpy_helper.to_array(graph.initializer[0])):
        assert result.dtype.name == array.dtype.name and result.tolist() == array.tolist()


def test_samples_come_from_any_iterable(tmp_path):
    def samples(count):
        return ({"x": np.random.default_rng(it).normal(size=(8, 64))} for it in range(count))

    model = onnxmill.optimize(
        linear(), int8_static=True, calibration=samples(12), temp_dir=tmp_path
    )
    assert "QuantizeLinear" in onnxmill.inspect(model)["operators"]
    assert len(onnxmill.verify(linear(), model, data=samples(3))["samples"]) == 3
    assert not list(tmp_path.iterdir())
    with pytest.raises(onnxmill.UsageError, match="no samples"):
        onnxmill.optimize(linear(), int8_static=True, calibration=samples(0))


@pytest.mark.parametrize("text", [["a", "é"], np.array(["a", "é"], object), [b"a", "é".encode()]])
def test_samples_may_hold_text_and_anything_unused(text):
    model = parse('g (string[2] x) => (bool[2] y) <string[2] w = {"a", "é"}> { y = Equal (x, w) }')
    true = parse("g (string[2] x) => (bool[2] y) { y = Equal (x, x) }")
    sample = {"x": text, "path": BERT, "boxes": [[1], [2, 3]], "label": None}
    assert onnxmill.verify(model, true, data=[sample])
    assert "Python objects" in onnxmill.verify(model, true, data=[{"x": [BERT, BERT]}])["reason"]


def test_lists_and_mappings_become_flags():
    model = onnxmill.convert(
        linear(), input_shape={"x": [None, 64]}, rename={"y": "z"}, passes=["simplify", "fuse"]
    )
    found = onnxmill.inspect(model)
    assert (found["inputs"][0]["type"], found["outputs"][0]["name"]) == ("float[?,64]", "z")
    assert found["operators"] == {"MatMul": 1}


def test_a_mismatch_is_false():
    other = onnxmill.load(linear())
    assert onnxmill.verify(linear(), other)
    other.weights["w"] = W.T
    result = onnxmill.verify(linear(), other)
    assert not result and result["verdict"] == "mismatch"


def test_training_artifacts(tmp_path):
    report = onnxmill.train_artifacts(linear(), tmp_path, requires_grad=["w"], loss="mse")
    assert (
        report["trained"] == ["w"]
        and onnxmill.inspect(tmp_path / "checkpoint")["kind"] == "checkpoint"
    )
    blank = onnxmill.load(linear())
    blank.weights["w"] = 0 * W
    np.testing.assert_array_equal(
        onnxmill.convert(blank, checkpoint=tmp_path / "checkpoint").weights["w"], W
    )


def test_each_error_has_its_exception(tmp_path):
    (tmp_path / "file").touch()
    for kind, message, source, options in [
        (TypeError, "did you mean 'fp16'", BERT, {"fp_16": True}),
        (TypeError, "expected a path", 7, {}),
        (onnxmill.UsageError, "not one of", BERT, {"target": "gpu"}),
        (onnxmill.UsageError, "when saving", BERT, {"external_data": "always"}),
        (onnxmill.ModelError, "no such file", tmp_path / "absent.onnx", {}),
        (onnxmill.IoError, "file", BERT, {"dst": tmp_path / "file/m.onnx"}),
        (
            onnxmill.VerificationError,
            "relative error",
            BERT,
            {"fp16": True, "verify": True, "tolerance": 0},
        ),
    ]:
        with pytest.raises(kind, match=message):
            onnxmill.optimize(source, **options)


def test_warnings_are_pythons():
    with pytest.warns(UserWarning, match="com.microsoft"):
        onnxmill.convert(parse("g (float[2] x) => (float[2] y) { y = com.microsoft.Gelu (x) }"))


def test_warnings_escape_control_characters(tmp_path):
    model = linear()
    model.graph.output[0].name = model.graph.node[1].output[0] = "\x1b[2J\n"
    model.graph.output.append(onnx.helper.make_tensor_value_info("t", 1, W.shape))
    with pytest.warns(UserWarning, match=r"first output, '\\x1b\[2J\\x0a'"):
        onnxmill.train_artifacts(model, tmp_path, requires_grad="w", loss="mse")


def test_ctrl_c_ends_the_job_and_leaves_nothing(tmp_path):
    seen = []

    def interrupt(activity, done, total):
        seen.append(activity)
        if len(seen) == 2:
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(1)

    with pytest.raises(KeyboardInterrupt):
        onnxmill.optimize(BERT, tmp_path / "m.onnx", progress=interrupt)
    assert "saving" not in seen and not list(tmp_path.iterdir())


def test_an_exception_from_progress_ends_the_job(tmp_path):
    with pytest.raises(ZeroDivisionError):
        onnxmill.optimize(BERT, tmp_path / "m.onnx", progress=lambda *_: 1 / 0)
    assert not list(tmp_path.iterdir())


def test_jobs_run_beside_each_other():
    meeting, results = threading.Barrier(3), []

    def meet(activity, done, total):
        if activity == "verifying":
            meeting.wait(60)

    def work():
        results.append(onnxmill.optimize(BERT, verify=True, progress=meet).report)

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [it["verification"]["verdict"] for it in results] == ["match"] * 3
