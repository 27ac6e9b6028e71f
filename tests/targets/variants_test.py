"""--variants, and the files that a browser needs."""

import json
import shutil

import onnx
import pytest

from tests.support import command, exports, judge

BERT = exports.path("bert")
FLAGS = {
    "model.onnx": [],
    "model_fp16.onnx": ["--fp16"],
    "model_quantized.onnx": ["--int8"],
    "model_q4.onnx": ["--int4"],
    "model_q4f16.onnx": ["--int4", "--fp16"],
}
ALL = ["--variants", "fp32,fp16,q8,q4,q4f16", "--min-elements", 256]


def names(folder):
    return sorted(str(it.relative_to(folder)) for it in folder.rglob("*") if it.is_file())


def results(path):
    session = judge.session(path)
    return session.run(None, exports.feeds(session, 2, 6, "right", 0))


@pytest.mark.parametrize("target", ["onnx", "ort-cpu", "ort-web", "openvino"])
def test_each_is_what_its_flags_give(target, tmp_path):
    out, alone = tmp_path / "out", tmp_path / "alone.onnx"
    command.run("optimize", BERT, "-o", out / "model.onnx", "--target", target, *ALL)
    assert names(out) == sorted(FLAGS)
    for name, flags in FLAGS.items():
        command.run("optimize", BERT, "-o", alone, "--target", target, *flags, *ALL[2:])
        assert judge.operators(onnx.load(out / name)) == judge.operators(onnx.load(alone))
        judge.assert_close(results(out / name), results(alone), 0)


def test_it_simplifies_once(tmp_path):
    command.run("optimize", BERT, "-o", tmp_path / "out", *ALL, "--dump-dir", tmp_path / "dumps")
    assert sum("lift-constants" in it for it in names(tmp_path / "dumps")) == 1


def test_the_table_has_sizes_and_errors(tmp_path):
    lines = command.run("optimize", BERT, "-o", tmp_path, *ALL, "--verify").stdout.splitlines()
    rows = {it.split()[0]: it.split()[-2:] for it in lines[1:6]}
    assert list(rows) == ["fp32", "fp16", "q8", "q4", "q4f16"]
    assert rows["fp16"][0] == "-"
    assert float(rows["q8"][0]) < float(rows["q4"][0]) < 0.2
    assert float(rows["fp32"][1]) < float(rows["fp16"][1]) < float(rows["q4"][1]) < 0.5


def test_a_flag_goes_to_the_variants_that_it_concerns(tmp_path):
    flags = [*ALL, "--block-size", 16, "--convert-io", "--exclude", "query"]
    models = command.report("optimize", BERT, "-o", tmp_path, *flags)["models"]
    notes = {it["variant"]: json.dumps(it["notes"]) for it in models}
    assert [name for name in notes if "blocks of 16" in notes[name]] == ["q4", "q4f16"]
    types = [judge.session(it["output"]).get_outputs()[0].type for it in models]
    assert [it == "tensor(float16)" for it in types] == [False, True, False, False, True]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--variants q5", "is not one of"),
        ("--variants q4 --fp16", "exclude each other"),
        ("--variants fp16,q8 --block-size 64", "--block-size needs"),
    ],
)
def test_refusals(flags, message, tmp_path):
    assert message in command.run("optimize", BERT, "-o", tmp_path, *flags.split(), status=2).stderr
    assert names(tmp_path) == []


def test_in_place_with_a_data_file(tmp_path):
    model = tmp_path / "model.onnx"
    command.run("convert", BERT, "-o", model, "--external-data", "always")
    command.run("optimize", model, "-o", model, *ALL)
    assert names(tmp_path) == sorted(FLAGS)
    judge.assert_close(results(tmp_path / "model_fp16.onnx"), results(BERT), 0.02)


def test_a_variant_does_not_replace_the_input(tmp_path):
    source = shutil.copy(BERT, tmp_path / "model_fp16.onnx")
    refusal = command.run("optimize", source, "-o", tmp_path / "model.onnx", *ALL, status=2)
    assert "would replace an input" in refusal.stderr
    assert source.read_bytes() == BERT.read_bytes()


def test_an_export_folder_for_the_browser(tmp_path):
    export, out = tmp_path / "export", tmp_path / "out"
    (export / "onnx").mkdir(parents=True)
    for name in ("model.onnx", "model_uint8.onnx"):
        shutil.copy(BERT, export / "onnx" / name)
    (export / "config.json").write_text('{"model_type": "bert"}')
    flags = ["--target", "ort-web", "--variants", "fp32,fp16", "--shard-size", "48KiB"]
    report = command.report("optimize", export, "-o", out, *flags)
    assert "model_uint8.onnx' is not taken as input" in report["warnings"][0]
    assert names(out / "onnx") == [
        *("model.onnx", "model.onnx_data", "model.onnx_data_1", "model.onnx_data_2"),
        *("model_fp16.onnx", "model_fp16.onnx_data", "model_fp16.onnx_data_1"),
    ]
    counts = {"use_external_data_format": {"model.onnx": 3, "model_fp16.onnx": 2}}
    config = json.loads((out / "config.json").read_text())
    assert config == {"model_type": "bert", "transformers.js_config": counts}
    judge.assert_close(results(out / "onnx/model.onnx"), results(BERT), 1e-4)

    # The data files of the first run go with their models.
    command.run("optimize", export, "-o", out, *flags[:-2])
    assert names(out / "onnx") == ["model.onnx", "model_fp16.onnx"]
    assert json.loads((out / "config.json").read_text()) == {"model_type": "bert"}


def test_runs_in_place_warn_and_keep_the_config_whole(tmp_path):
    shutil.copy(BERT, tmp_path / "model.onnx")
    (tmp_path / "config.json").write_text("{}")
    for variant in ("fp16", "q4"):
        flags = ["--target", "ort-web", "--variants", variant, "--external-data", "always"]
        report = command.report("optimize", tmp_path, "-o", tmp_path, *flags)
    assert "model_fp16.onnx' is not taken as input" in report["warnings"][0]
    config = json.loads((tmp_path / "config.json").read_text())["transformers.js_config"]
    assert config == {"use_external_data_format": {"model_fp16.onnx": 1, "model_q4.onnx": 1}}


def test_a_variant_without_its_samples_is_refused_before_any_work(tmp_path):
    flags = ["-o", tmp_path / "out", "--target", "qnn", "--variants", "fp32,q8"]
    assert "q8 needs sample inputs" in command.run("optimize", BERT, *flags, status=2).stderr


def test_a_data_file_that_another_model_needs_is_kept(tmp_path):
    source = tmp_path / "export.onnx"
    onnx.save(onnx.load(BERT), source, save_as_external_data=True, location="model.onnx_data")
    flags = ["--target", "ort-web", "--external-data", "always"]
    report = command.report("optimize", source, "-o", tmp_path / "model.onnx", *flags)
    assert any("transformers.js looks for" in it for it in report["warnings"])
    for model in (source, tmp_path / "model.onnx"):
        judge.assert_close(results(model), results(BERT), 1e-4)


def test_replacing_an_export_keeps_the_name_of_its_data(tmp_path):
    model = tmp_path / "model.onnx"
    onnx.save(onnx.load(BERT), model, save_as_external_data=True, location="model.onnx_data")
    command.run("optimize", model, "-o", model, "--target", "ort-web", "--external-data", "always")
    assert names(tmp_path) == ["model.onnx", "model.onnx_data"]
    judge.assert_close(results(model), results(BERT), 1e-4)


def test_lookups_for_cuda_have_their_zero_points(tmp_path):
    flags = ["--target", "ort-cuda", "--int4", "--block-size", 16, "--min-elements", 256]
    command.run("optimize", BERT, "-o", tmp_path / "out.onnx", *flags)
    graph = onnx.load(tmp_path / "out.onnx").graph
    stored = {it.name: it.raw_data for it in graph.initializer}
    lookups = [it for it in graph.node if it.op_type == "GatherBlockQuantized"]
    assert lookups and all(set(stored[it.input[3]]) == {0x88} for it in lookups)
