import json
import os
import re
import shutil
from xml.etree import ElementTree

import onnx
import pytest

from tests.check.texts import ENDLESS, NEGATE, RANDOM, write
from tests.support.command import TESTDATA, full_disk, report, run

NOISE = ("seconds", "verify_seconds", "peak_memory_bytes")


def zoo(*arguments, status=0):
    result = json.loads(run("zoo", *arguments, "--json", status=status).stdout)
    return {row["name"]: row for row in result["models"]}


def statuses(rows):
    return {name: row["status"] for name, row in rows.items()}


def dump(path, value):
    path.write_text(json.dumps(value))
    return path


@pytest.fixture
def folder(tmp_path):
    for name in ("a", "b", "sub/c", "sub/d", ".hidden/e"):
        write(tmp_path / f"zoo/{name}.onnxtxt", NEGATE)
    (tmp_path / "zoo/sub/loop").symlink_to("..")
    return tmp_path / "zoo"


@pytest.fixture
def baseline(folder, tmp_path):
    run("zoo", folder, "--baseline", tmp_path / "baseline.json", "--update-baseline")
    return tmp_path / "baseline.json"


def test_corrupt_endless_and_regressed_models_cost_a_row_each(folder, baseline, tmp_path):
    (folder / "a.onnxtxt").write_text("not a model")
    write(folder / "b.onnxtxt", ENDLESS)
    write(folder / "sub/c.onnxtxt", NEGATE.replace("Identity", "Tanh"))
    models = [{"path": "zoo/b.onnxtxt", "name": "b.onnxtxt", "options": {"timeout": 0.3}}]
    models += [
        {"path": f"zoo/{n}", "name": n} for n in ("a.onnxtxt", "sub/c.onnxtxt", "sub/d.onnxtxt")
    ]
    manifest = dump(tmp_path / "m.json", {"models": models})
    rows = zoo(
        manifest, "--baseline", baseline, "--jobs", 2, "--report", tmp_path / "r.xml", status=1
    )
    assert list(statuses(rows).values()) == ["error", "timeout", "ok", "ok"]
    assert rows["sub/c.onnxtxt"]["failures"][0] == "nodes rose from 1 to 2"
    assert rows["sub/d.onnxtxt"]["failures"] == []
    suite = ElementTree.parse(tmp_path / "r.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("4", "3")
    assert [it.get("type") for it in suite.iter("failure")] == ["error", "timeout", "regressed"]


def test_baseline_is_sorted_and_stable(folder, baseline):
    before = baseline.read_text()
    assert list(json.loads(before)["models"]) == [
        "a.onnxtxt",
        "b.onnxtxt",
        "sub/c.onnxtxt",
        "sub/d.onnxtxt",
    ]
    run("zoo", folder, "--baseline", baseline, "--update-baseline", "--jobs", 3)
    assert baseline.read_text() == before


def test_a_missing_model_fails_unless_filtered_out(folder, baseline):
    (folder / "a.onnxtxt").unlink()
    assert zoo(folder, "--baseline", baseline, status=1)["a.onnxtxt"]["status"] == "missing"
    assert len(zoo(folder, "--baseline", baseline, "--filter", "^sub/", "--update-baseline")) == 2
    assert len(json.loads(baseline.read_text())["models"]) == 4
    zoo(folder, "--baseline", baseline, "--update-baseline")
    assert len(json.loads(baseline.read_text())["models"]) == 3


def test_only_a_known_failure_passes(folder, baseline):
    write(folder / "new.onnxtxt", RANDOM)
    options = [folder, "--baseline", baseline, "--filter", "new"]
    assert statuses(zoo(*options, status=1)) == {"new.onnxtxt": "inconclusive"}
    zoo(*options, "--update-baseline")
    assert "inconclusive (known)" in run("zoo", *options).stdout
    (folder / "new.onnxtxt").write_text("")
    zoo(*options, status=1)


def test_a_failure_of_the_machine_is_neither_recorded_nor_excused(tmp_path):
    models = [{"path": str(TESTDATA / "exports/tiny_vit.onnx"), "name": name} for name in "abc"]
    entries = {"a": {"status": "ok", "nodes": 1000}, "b": {"status": "error"}}
    baseline = dump(tmp_path / "b.json", {"models": entries})
    manifest = dump(tmp_path / "m.json", {"models": models})
    options = ["--baseline", baseline, "--update-baseline", "--report", tmp_path / "r.json"]
    result = run("zoo", manifest, *options, status=1, **full_disk(20_000))
    assert "3 of 3 models failed" in result.stderr
    assert "the machine failed" in result.stdout
    assert json.loads(baseline.read_text())["models"] == entries
    run("zoo", "--merge", tmp_path / "r.json", *options[:3], status=1)
    assert json.loads(baseline.read_text())["models"] == entries


def test_a_known_error_excuses_that_error_alone_in_any_checkout(tmp_path):
    model = onnx.load(TESTDATA / "exports/tiny_vit.onnx")
    first, second = tmp_path / "first", tmp_path / "the second"
    first.mkdir()
    onnx.save(model, first / "m.onnx", save_as_external_data=True, location="weights")
    (first / "weights").unlink()
    baseline = ["--baseline", tmp_path / "b.json"]
    zoo(first, *baseline, "--update-baseline")
    assert "error (known)" in run("zoo", first.rename(second), *baseline).stdout
    (second / "m.onnx").write_bytes(b"corrupt")
    (failure,) = zoo(second, *baseline, status=1)["m.onnx"]["failures"]
    assert "in another way" in failure
    dump(tmp_path / "b.json", {"models": {"m.onnx": {"status": "error"}}})
    zoo(second, *baseline)


def test_a_known_error_is_known_by_the_names_in_it_and_not_by_its_wording(tmp_path):
    model = onnx.load(TESTDATA / "exports/tiny_vit.onnx")
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="weights")
    (tmp_path / "weights").unlink()
    options = [tmp_path / "m.onnx", "--baseline", tmp_path / "b.json"]
    zoo(*options, "--update-baseline")
    stored = json.loads((tmp_path / "b.json").read_text())
    (entry,) = stored["models"].values()
    names = re.findall(r"\B'.*?'\B", entry["failure"])
    assert "'weights'" in names

    entry["failure"] = "it can't do without " + ", nor ".join(reversed(names))
    dump(tmp_path / "b.json", stored)
    assert "error (known)" in run("zoo", *options).stdout
    entry["failure"] = entry["failure"].replace("'weights'", "'biases'")
    dump(tmp_path / "b.json", stored)
    (row,) = zoo(*options, status=1).values()
    assert "in another way" in row["failures"][0]


def test_names_in_latin_1_or_in_capitals_survive_a_baseline(tmp_path):
    for name in (b"caf\xe9.onnxtxt", b"caf\xe8.onnxtxt", "café.onnxtxt".encode(), b"X.ONNXTXT"):
        write(tmp_path / "zoo" / os.fsdecode(name), NEGATE)
    cache = tmp_path / os.fsdecode(b"cach\xe9")
    options = [tmp_path / "zoo", "--baseline", tmp_path / "b.json", "--cache-dir", cache]
    zoo(*options, "--update-baseline")
    rows = zoo(*options)
    names = ["X.ONNXTXT", "caf\\xe8.onnxtxt", "caf\\xe9.onnxtxt", "café.onnxtxt"]
    assert statuses(rows) == dict.fromkeys(names, "ok")
    assert all(row["cached"] for row in rows.values())


def test_a_known_mismatch_may_not_grow(tmp_path):
    options = [TESTDATA / "exports/tiny_vit.onnx", "--tolerance", 1e-9]
    options += ["--baseline", tmp_path / "b.json"]
    zoo(*options, "--fp16", "--update-baseline")
    assert "mismatch (known)" in run("zoo", *options, "--fp16").stdout
    (row,) = zoo(*options, "--bf16", status=1).values()
    assert row["status"] == "mismatch" and "error rose" in row["failures"][0]


@pytest.mark.parametrize(
    ("entry", "options", "failure"),
    [
        ({"bytes": 1000}, [], "bytes rose from 1000"),
        ({"fused": {"Gelu": 99}}, [], "Gelu fell from 99"),
        ({"relative_error": 1e-6}, ["--fp16", "--tolerance", 2e-3], "error rose from 1e-06"),
        ({"latency_seconds": -1}, ["--latency"], "latency rose"),
        ({}, ["--verify=off"], "no longer verified"),
    ],
)
def test_each_kind_of_regression(tmp_path, entry, options, failure):
    manifest = {"models": [{"path": str(TESTDATA / "exports/tiny_vit.onnx"), "name": "m"}]}
    expected = dump(tmp_path / "b.json", {"models": {"m": {"status": "ok", **entry}}})
    rows = zoo(dump(tmp_path / "m.json", manifest), "--baseline", expected, *options, status=1)
    (found,) = rows["m"]["failures"]
    assert failure in found


def test_three_shards_merged_equal_one_run(folder, baseline, tmp_path):
    (folder / "b.onnxtxt").unlink()
    (folder / "broken.onnx").write_bytes(b"\x08")
    paths = [tmp_path / f"{number}.json" for number in (1, 2, 3)]
    for path in paths:
        options = ["--shard", f"{path.stem}/3", "--report", path]
        assert zoo(folder, "--baseline", baseline, *options, status=None)

    def result(*arguments):
        whole = json.loads(run("zoo", *arguments, "--json", status=1).stdout)
        for row in whole["models"]:
            row.update(dict.fromkeys(NOISE))
        return whole

    whole = result(folder, "--baseline", baseline)
    assert (len(whole["models"]), whole["failed"]) == (5, 2)
    assert result("--merge", *paths) == whole
    assert result("--merge", *paths[::-1], "--baseline", baseline) == whole
    assert "shard 3/3 is missing" in run("zoo", "--merge", *paths[:2], status=2).stderr
    assert "twice" in run("zoo", "--merge", *paths, paths[0], status=2).stderr


def test_the_samples_of_each_format(tmp_path):
    samples = TESTDATA / "zoo"
    rows = zoo(samples / "manifest.json", "--filter", "^bert(-fp16|-int8)?$", "--jobs", 2)
    assert {name: row["tolerance"] for name, row in rows.items()} == {
        "bert": 1e-4,
        "bert-fp16": 0.005,
        "bert-int8": 0.25,
    }
    assert rows["bert-fp16"]["after"]["bytes"] < rows["bert"]["after"]["bytes"]
    merged = report("zoo", "--merge", samples / "report.json")
    assert merged == json.loads((samples / "report.json").read_text())


def test_a_models_options_beat_the_command_line_which_beats_the_manifests(folder):
    models = ["a.onnxtxt", {"path": "sub\\c.onnxtxt", "tolerance": 0.3}]
    manifest = folder / "m.json"
    manifest.write_text(json.dumps({"options": {"tolerance": 0.1}, "models": models}), "utf-16")
    for options, expected in (([], 0.1), (["--tolerance", 0.2], 0.2)):
        rows = zoo(manifest, *options)
        assert {n: row["tolerance"] for n, row in rows.items()} == {
            "a.onnxtxt": expected,
            "sub/c.onnxtxt": 0.3,
        }


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{"models": [', "line 1"),
        ('{"version": 2, "models": []}', '"version" must be the number 1'),
        ('{"models": [], "models": []}', "'models' twice"),
        ('{"models": [{"path": "a", "tolerence": 1}]}', "model 1: 'tolerence' is not a key"),
        ('{"models": [{"path": "a", "options": {"fp17": true}}]}', "no option --fp17"),
        ('{"models": [{"path": "a", "options": {"opset": "x"}}]}', "--opset: 'x'"),
        ('{"models": [{"path": "a", "options": {"jobs": 2}}]}', "whole run"),
        ('{"models": [{"path": "a", "options": {"passes": ["x"]}}]}', "model 'a': --passes"),
        ("[" * 100_000 + "]" * 100_000, "nested too deeply"),
    ],
    ids=range(9),
)
def test_a_bad_manifest(tmp_path, text, complaint):
    (tmp_path / "m.json").write_text(text)
    message = run("zoo", tmp_path / "m.json", status=2).stderr
    assert "m.json: " in message
    assert complaint in message


@pytest.mark.parametrize(
    "options",
    [["--shard", "0/3"], ["--shard", "4/3"], ["--filter", "nothing"], ["--update-baseline"]],
)
def test_wrong_usage(folder, options):
    assert options[0] in run("zoo", folder, *options, status=2).stderr


@pytest.mark.parametrize("command", ["zoo", "optimize"])
def test_names_stay_text_in_every_format(tmp_path, command):
    name = "<b>&\"'|[x](y)\x1b[31m\n\uffff"
    model = onnx.parser.parse_model(write(tmp_path / "plain", NEGATE).read_text())
    model.graph.node[1].output[0] = model.graph.output[0].name = name
    onnx.save(model, tmp_path / "in.onnx")
    path = shutil.move(tmp_path / "in.onnx", tmp_path / f"{name}.onnx")
    options = [] if command == "zoo" else ["-o", tmp_path / "out.onnx", "--verify"]
    for ending in ("json", "md", "xml", "html"):
        options += ["--report", tmp_path / f"r.{ending}"]
    terminal = run(command, path, *options).stdout
    texts = {
        ending: (tmp_path / f"r.{ending}").read_text() for ending in ("json", "md", "xml", "html")
    }
    assert not any("\x1b" in text for text in [terminal, *texts.values()])
    assert json.dumps(name)[1:-1] in texts["json"]
    assert "\\<b\\>\\&\"'\\|\\[x\\](y)" in texts["md"]
    assert "<b>&\"'|" in ElementTree.fromstring(texts["xml"]).find(".//testcase").get("name")
    assert "&lt;b&gt;&amp;&quot;&#39;|" in texts["html"]
    assert "<b>&" not in texts["html"]
    assert "http" not in texts["html"].replace("http-equiv", "")


@pytest.mark.parametrize("flag", ["--data", "--calibration"])
def test_a_mistyped_path_of_samples_leaves_the_baseline(flag, folder, baseline, tmp_path):
    before = baseline.read_text()
    arguments = ["--baseline", baseline, "--update-baseline", flag, tmp_path / "typo"]
    assert "no samples are there" in run("zoo", folder, *arguments, status=2).stderr
    assert baseline.read_text() == before
