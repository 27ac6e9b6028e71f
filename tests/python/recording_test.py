"""Samples recorded from a user's own session serve for a folder of models."""

import shutil

import numpy as np
import onnxmill
import onnxruntime
import pytest

from tests.support import command

BERT = command.TESTDATA / "exports/tiny_bert.onnx"


def feed(length):
    ids = np.arange(length)[None]
    return {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}


def lengths(folder):
    return [np.load(it)["input_ids"].shape[1] for it in sorted(folder.iterdir())]


def test_recorded_runs_are_samples(tmp_path):
    session = onnxruntime.InferenceSession(BERT)
    expected = session.run(None, feed(3))
    folder = tmp_path / "samples/tiny_bert"
    with onnxmill.record(session, folder, every=2, limit=3):
        with pytest.raises(ValueError, match="input_ids"):
            session.run(None, {})
        outputs = [session.run(None, input_feed=feed(it)) for it in range(3, 12)]
    np.testing.assert_array_equal(outputs[0][0], expected[0])
    session.run(None, feed(20))
    assert lengths(folder) == [3, 5, 7]

    with onnxmill.record(session, folder):
        session.run(
            None, {k: onnxruntime.OrtValue.ortvalue_from_numpy(v) for k, v in feed(2).items()}
        )
    assert lengths(folder) == [3, 5, 7, 2]

    (tmp_path / "export").mkdir()
    shutil.copy(BERT, tmp_path / "export")
    result = onnxmill.verify(tmp_path / "export", tmp_path / "export", data=tmp_path / "samples")
    assert result and len(result["models"][0]["samples"]) == 4
    assert onnxmill.inspect(tmp_path / "export")["models"][0]["path"] == "tiny_bert.onnx"


def test_a_session_that_never_ran_gives_a_warning(tmp_path):
    session = onnxruntime.InferenceSession(BERT)
    with pytest.warns(UserWarning, match="nothing"), onnxmill.record(session, tmp_path):
        pass
