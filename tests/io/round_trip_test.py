"""Loading and then saving changes nothing, in binary or in text."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.io import models
from tests.io.models import assert_runs_like, listing, save
from tests.support.command import TESTDATA, report, run

ONNX_MODELS = Path(onnx.__file__).parent / "backend" / "test" / "data"


def round_trip(model, folder, name="out.onnx"):
    run("convert", save(model, folder / "in.onnx"), "-o", folder / name)
    if name != "out.onnx":
        run("convert", folder / name, "-o", folder / "out.onnx")
    return onnx.load(folder / "out.onnx")


def test_every_model_of_the_onnx_package(tmp_path):
    sources = sorted(ONNX_MODELS.rglob("*.onnx"))
    assert len(sources) > 1800
    (tmp_path / "in").mkdir()
    for index, source in enumerate(sources):
        shutil.copy(source, tmp_path / "in" / f"{index}.onnx")
    run("convert", tmp_path / "in", "-o", tmp_path / "out")
    changed = [
        source
        for index, source in enumerate(sources)
        if onnx.load(tmp_path / "out" / f"{index}.onnx").SerializeToString()
        != onnx.load(source).SerializeToString()
    ]
    assert changed == []


@pytest.mark.parametrize(
    "source", sorted((TESTDATA / "exports").glob("*.onnx")), ids=lambda it: it.name
)
def test_exports_come_back_byte_for_byte(tmp_path, source):
    run("convert", source, "-o", tmp_path / "out.onnx")
    assert (tmp_path / "out.onnx").read_bytes() == source.read_bytes()


@pytest.mark.parametrize("count", [3, 5000])
def test_every_encoding_and_place(tmp_path, count):
    model = models.add_metadata(models.every_place(count), 2_000_000 if count == 3 else 10)
    model.graph.initializer[0].data_location = TensorProto.DEFAULT
    assert round_trip(model, tmp_path) == model


def test_what_we_dont_know_passes_through(tmp_path):
    model = models.sum_of_weights()
    model.ir_version, model.opset_import[0].version = 99, 99
    model.graph.node.add(op_type="FromTheFuture", input=["x"], output=["z"])
    model.graph.node.add(op_type="Op", domain="my", output=["v"]).attribute.add(
        name="a", i=1, type=2
    )
    model.opset_import.add(domain="my", version=7)
    model.graph.initializer.add(name="new_type", data_type=77, dims=[9], raw_data=bytes(5000))
    graph = model.graph
    for part in (model, graph, graph.node[0], graph.initializer[0], graph.input[0].type):
        part.MergeFromString(b"\xc2\x3e\x05later")
    assert round_trip(model, tmp_path).SerializeToString() == model.SerializeToString()


def test_a_training_graphs_data_is_carried_along(tmp_path):
    model = models.sum_of_weights(1)
    model.training_info.add().algorithm.initializer.extend(models.weight(it, 500) for it in "ab")
    expected = model.SerializeToString()
    data = models.point_at(model.training_info[0].algorithm.initializer[1], location="state")
    (tmp_path / "state").write_bytes(data)
    assert round_trip(model, tmp_path).SerializeToString() == expected


def test_text_keeps_the_bits_of_any_float(tmp_path):
    random = np.random.default_rng(0)
    singles = random.integers(0, 2**32, 20_000, np.uint32).view(np.float32)
    doubles = random.integers(0, 2**64, 20_000, np.uint64).view(np.float64)
    model = models.sum_of_weights(1)
    for index, values in enumerate(
        [singles, doubles, singles.view(np.complex64), singles.view(np.float16)]
    ):
        model.graph.initializer.append(numpy_helper.from_array(values, f"bits{index}"))
    run("convert", save(model, tmp_path / "in.onnx"), "-o", tmp_path / "text.onnxtxt")
    run(
        "convert",
        tmp_path / "text.onnxtxt",
        "-o",
        tmp_path / "out.onnx",
        "--external-data",
        "always",
    )
    got = [it.raw_data for it in onnx.load(tmp_path / "out.onnx").graph.initializer]
    assert got == [it.raw_data for it in model.graph.initializer]


def test_text_keeps_odd_names(tmp_path):
    sample = TESTDATA / "formats" / "escapes.onnxtxt"
    run("convert", sample, "-o", tmp_path / "binary.onnx")
    model = onnx.load(tmp_path / "binary.onnx")
    odd, branch = model.graph.node
    assert (odd.domain, odd.op_type, odd.attribute[0].name) == ("odd domain", "Op-1", "a.b")
    assert odd.attribute[0].f == np.float32(1e-40)
    assert branch.attribute[0].g.name == "torch-jit"
    run("convert", tmp_path / "binary.onnx", "-o", tmp_path / "again.onnxtxt")
    assert (tmp_path / "again.onnxtxt").read_text() == sample.read_text()

    names = ['a"b\\c', "new\nline", "nul\0", "é", "float", "1st", "nan", "esc__x_2d"]
    model = models.model_of(1, names, initializers=[models.weight(it, 1) for it in names])
    assert round_trip(model, tmp_path, "text.onnxtxt").graph.node == model.graph.node


def test_stock_onnx_reads_our_text(tmp_path):
    model = models.model_of(8, ["y0"], models.branch("y0", 8))
    run("convert", save(model, tmp_path / "in.onnx"), "-o", tmp_path / "text.onnxtxt")
    parsed = onnx.parser.parse_model((tmp_path / "text.onnxtxt").read_text())
    assert_runs_like(save(parsed, tmp_path / "out.onnx"), model)


def test_text_keeps_large_weights_in_a_data_file(tmp_path):
    model = models.sum_of_weights(1, 5_000_000)
    text = tmp_path / "out" / "text.onnxtxt"
    report("convert", save(model, tmp_path / "in.onnx"), "-o", text)
    assert listing(text.parent) == ["text.onnxtxt", "text.onnxtxt.data"]
    run("convert", text, "-o", tmp_path / "back.onnx")
    assert onnx.load(tmp_path / "back.onnx") == model


def test_text_refuses_what_it_cant_express(tmp_path):
    source = save(models.every_place(4), tmp_path / "in.onnx")
    assert "sparse_value" in run("convert", source, "-o", tmp_path / "t.onnxtxt", status=3).stderr


def test_a_long_chain_of_nodes(tmp_path):
    nodes = [helper.make_node("Neg", [f"v{i}" if i else "x"], [f"v{i + 1}"]) for i in range(60_000)]
    model = models.model_of(1, ["v60000"], nodes)
    assert round_trip(model, tmp_path) == model


@pytest.mark.parametrize("count", [3, 2000, 100_000])
@pytest.mark.parametrize("field", ["int32_data", "uint64_data", "float_data"])
@pytest.mark.parametrize("job", ["convert", "optimize"])
def test_typed_elements_of_an_unknown_type_stay_in_their_field(job, field, count, tmp_path):
    """How such a type is packed in raw_data is unknown too."""
    weights = [TensorProto(name=name, data_type=99, dims=[count]) for name in "ab"]
    for first, weight in enumerate(weights):
        getattr(weight, field).extend(range(first + 250, first + 250 + count))
    nodes = [
        helper.make_node("Constant", [], ["b"], value=weights[1]),
        helper.make_node("Thing", ["a", "b"], ["y"], domain="own"),
    ]
    graph = helper.make_graph(
        nodes, "g", [], [helper.make_tensor_value_info("y", 1, [1])], weights[:1]
    )
    imports = [helper.make_opsetid("", 21), helper.make_opsetid("own", 1)]
    source = save(helper.make_model(graph, opset_imports=imports), tmp_path / "in.onnx")
    run(job, source, "-o", tmp_path / "out.onnx", "--external-data", "always")
    result = onnx.load(tmp_path / "out.onnx").graph
    constants = [it.attribute[0].t for it in result.node if it.op_type == "Constant"]
    assert [*result.initializer, *constants] == weights


def six_bit_codes(tensor):
    if not tensor.raw_data:
        return list(tensor.int32_data)
    bits = np.unpackbits(np.frombuffer(tensor.raw_data, np.uint8), bitorder="little")
    assert len(tensor.raw_data) == -(-tensor.dims[0] * 6 // 8)
    return (bits[: tensor.dims[0] * 6].reshape(-1, 6) @ (1 << np.arange(6))).tolist()


def six_bit_model(data_type, count, codes):
    weight = TensorProto(name="w", data_type=data_type, dims=[count], int32_data=codes)
    nodes = [helper.make_node("Cast", ["w"], ["y"], to=TensorProto.FLOAT)]
    result = helper.make_tensor_value_info("y", TensorProto.FLOAT, [count])
    graph = helper.make_graph(nodes, "g", [], [result], [weight])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 28)], ir_version=14)


@pytest.mark.parametrize("count", [1, 6, 2003, 300_001])
@pytest.mark.parametrize(("data_type", "name"), [(27, "float6e2m3"), (28, "float6e3m2")])
def test_six_bit_floats_keep_their_values(data_type, name, count, tmp_path):
    """They take an entry each in int32_data and in the text, and six bits in a data file."""
    codes = np.random.default_rng(0).integers(0, 64, count).tolist()
    source = save(six_bit_model(data_type, count, codes), tmp_path / "in.onnx")
    for output, flags in [
        ("copy.onnx", []),
        ("apart.onnx", ["--external-data", "always"]),
        ("text.onnxtxt", []),
        ("back.onnx", []),
    ]:
        run("convert", source, "-o", tmp_path / output, *flags)
        source = tmp_path / output if output != "copy.onnx" else source
        if output.endswith(".onnx"):
            (weight,) = onnx.load(tmp_path / output).graph.initializer
            assert (weight.data_type, six_bit_codes(weight)) == (data_type, codes)
    assert f"{name}[{count}] w" in (tmp_path / "text.onnxtxt").read_text()


@pytest.mark.parametrize("count", [4, 100_000])
def test_six_bit_floats_are_counted(count, tmp_path):
    source = save(six_bit_model(27, count, [1] * (count - 1)), tmp_path / "in.onnx")
    refusal = run("convert", source, "-o", tmp_path / "out.onnx", status=3).stderr
    assert f"it has {count - 1} elements, but its shape needs {count}" in refusal


def test_opaque_types_and_names_like_keywords_pass_through_text(tmp_path):
    kind = onnx.TypeProto(opaque_type={"domain": "own.things", "name": "a thing"})
    branches = {
        name: helper.make_graph([], name, [], [helper.make_empty_tensor_value_info(name)])
        for name in ("opaque", "undefined")
    }
    nodes = [helper.make_node("Thing", list(branches), ["y"], domain="own", **branches)]
    inputs = [helper.make_value_info(name, kind) for name in branches]
    graph = helper.make_graph(nodes, "g", inputs, [helper.make_value_info("y", kind)])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("own", 1)])
    run("convert", save(model, tmp_path / "in.onnx"), "-o", tmp_path / "text.onnxtxt")
    run("convert", tmp_path / "text.onnxtxt", "-o", tmp_path / "back.onnx")
    assert onnx.load(tmp_path / "back.onnx").graph == graph
