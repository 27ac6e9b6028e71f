import numpy as np
import onnx
import pytest

from tests.support import command, judge

X = np.float32([[1, -2, 3, 4]])


@pytest.fixture
def edit(tmp_path):
    """Runs the command on a model of testdata/passes/edit, or on a text."""

    def apply(model, flags, status=0, job="convert"):
        path = command.TESTDATA / "passes/edit" / f"{model}.onnxtxt"
        text = model if "{" in model else path.read_text()
        source, output = tmp_path / "in.onnx", tmp_path / "out.onnx"
        onnx.save(onnx.parser.parse_model(text), source)
        done = command.run(job, source, "-o", output, *flags.split(), status=status)
        if status != 0:
            assert not output.exists()
            return done.stderr
        result = onnx.load(output)
        onnx.checker.check_model(result, full_check=True)
        return result

    return apply


def shapes(values):
    return {
        it.name: [
            d.dim_value if d.HasField("dim_value") else d.dim_param
            for d in it.type.tensor_type.shape.dim
        ]
        for it in values
    }


def run(model, **feeds):
    return [it.tolist() for it in judge.session(model.SerializeToString()).run(None, feeds)]


def test_dim_fixes_and_renames_everywhere(edit):
    graph = edit("shapes", "--dim batch=B --dim length=1 --dim past=7 --dim found=count").graph
    assert shapes(graph.input) == {
        "x:0": ["B", 1, 4],
        "cache": ["B", 7, 4],
        "mask": ["B", 8],
        "bias": [4],
    }
    assert shapes(graph.output) == {"all": ["B", 8, 4], "pooled": ["B", 4], "places": [2, "count"]}
    assert shapes(graph.value_info) == {"shifted": ["B", 1, 4]}


def test_dim_takes_a_list_whose_names_may_hold_commas(edit, tmp_path):
    graph = edit("shapes", "--dim batch=2,past=7,length=Max(1,n)").graph
    assert shapes(graph.input)["x:0"] == [2, "Max(1,n)", 4]
    text = 'g (float["Max(1,n)", m] x) => (float["Max(1,n)", m] y) { y = Neg (x) }'
    source = tmp_path / "commas.onnxtxt"
    source.write_text(f'<ir_version: 8, opset_import: ["" : 17]> {text}')
    command.run("convert", source, "-o", tmp_path / "fixed.onnx", "--dim", "Max(1,n)=4, m=2")
    assert shapes(onnx.load(tmp_path / "fixed.onnx").graph.input) == {"x": [4, 2]}


def test_dims_are_swapped_at_once_and_inside_expressions(edit):
    graph = edit("shapes", "--dim past=length --dim length=past").graph
    assert shapes(graph.input)["cache"] == ["batch", "length", 4]
    assert shapes(graph.output)["all"] == ["batch", "length + past", 4]


def test_input_shape_leaves_other_inputs_be(edit):
    graph = edit("shapes", "--input-shape x:0:2,3,4 --input-shape cache:2,?,4").graph
    assert shapes(graph.input) == {
        "x:0": [2, 3, 4],
        "cache": [2, "", 4],
        "mask": ["batch", "past + length"],
        "bias": [4],
    }
    assert shapes(graph.output)["pooled"] == [2, 4]


@pytest.mark.parametrize("job", ["convert", "optimize"])
def test_a_fixed_size_becomes_dynamic(edit, job):
    text = """<ir_version: 8, opset_import: ["" : 17]>
        g (float[1,2] x, bool c) => (float[1,2] y, int64[2] s) <float[1,2] t> {
          t = If (c) <then_branch = a () => (float[1,2] p) { p = Neg (x) },
                      else_branch = b () => (float[1,2] q) { q = Abs (x) }>
          y = Relu (t)
          s = Shape (t)
        }"""
    result = edit(text, "--input-shape x:N,2", job=job)
    assert shapes(result.graph.output) == {"y": ["N", 2], "s": [2]}
    assert run(result, x=X.reshape(2, 2), c=np.array(True)) == [[[0, 2], [0, 0]], [2, 2]]


def test_fixed_shapes_fold(edit):
    text = '<ir_version: 8, opset_import: ["" : 17]> g (float[N,2] x) => (int64 n) { n = Size (x) }'
    result = edit(text, "--dim N=3", job="optimize")
    assert "Size" not in judge.operators(result)
    assert run(result, x=np.zeros((3, 2), "f")) == [6]


def test_outputs_drop_what_they_do_not_need(edit):
    result = edit("parts", "--outputs right,left")
    assert judge.operators(result) == {"Relu": 1, "Split": 1}
    assert list(shapes(result.graph.input)) == ["x"]
    assert not result.graph.initializer
    # The stale value_info of `left` is not believed.
    assert list(shapes(result.graph.output).items()) == [("right", ["N", 2]), ("left", ["N", 2])]
    assert run(result, x=X) == [[[3, 4]], [[1, 0]]]


def test_an_input_replaces_one_output_of_a_node_and_its_captures(edit):
    result = edit("parts", "--inputs left,x --inputs c")
    assert list(shapes(result.graph.input).items()) == [
        ("left", ["N", 2]),
        ("x", ["N", 4]),
        ("c", []),
    ]
    feeds = {"x": X, "left": np.float32([[5, 6]]), "c": np.array(True)}
    assert run(result, **feeds) == [[[13, 22]], [[15, 26]]]


def test_a_weight_becomes_an_input(edit):
    result = edit("parts", "--inputs x,c,shift --outputs z")
    assert run(result, x=X, c=np.array(True), shift=np.float32([1, 1])) == [[[2, 1]]]


@pytest.mark.parametrize("job", ["convert", "optimize"])
def test_all_edits_together(edit, job):
    flags = "--inputs positive --outputs y --input-shape positive:1,4"
    result = edit("parts", f"{flags} --rename positive=x --rename y=left", job=job)
    assert shapes(result.graph.input) == {"x": [1, 4]}
    assert shapes(result.graph.output) == {"left": [1, 2]}
    assert run(result, x=X) == [[[5, -2]]]


def test_a_custom_operator_is_cut_off_by_its_declared_type(edit):
    text = """<ir_version: 8, opset_import: ["" : 17, "vendor" : 1]>
        g (float[2] x) => (float[K] y) <float[K] t> { t = vendor.Op (x)  y = Neg (t) }"""
    assert shapes(edit(text, "--inputs t").graph.input) == {"t": ["K"]}


def test_renames_swap_and_move_inner_names_aside(edit):
    result = edit("parts", "--rename y=z --rename z=y --rename x=inner")
    assert [it.name for it in result.graph.output] == ["z", "y"]
    assert run(result, inner=X, c=np.array(True)) == [[[5, 4]], [[11, 20]]]


def test_freeze_inputs(edit):
    result = edit("parts", "--freeze-inputs")
    assert list(shapes(result.graph.input)) == ["x", "c"]
    assert run(result, x=X, c=np.array(False)) == [[[5, 4]], [[-3, -4]]]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--input-shape x", 2, "not of the form name:1,3,224,224"),
        ("--input-shape x:1,,4", 2, "is not a size"),
        ("--input-shape x:1,-4", 2, "is not a size"),
        ("--input-shape x:1,4 --input-shape x:2,4", 2, "given twice"),
        (
            "--input-shape image:1,4",
            3,
            "no input is called 'image'; the inputs are 'x', 'c', 'gain'",
        ),
        ("--input-shape x:4", 3, "'x' is a float[N,4]"),
        ("--input-shape gain:3", 3, "its default is a float[2]"),
        ("--dim N", 2, "not of the form batch=1"),
        ("--dim batch=1", 3, "no dimension is called 'batch'; the names are 'N'"),
        ("--inputs left", 3, "also depend on 'x', 'c'"),
        ("--outputs y,y", 2, "given twice"),
        ("--outputs inner", 3, "lies inside If node"),
        ("--outputs activation", 3, "is a node, not a value; its outputs are 'positive'"),
        ("--rename nothing=y", 3, "no value is called 'nothing'"),
        ("--rename x=y", 3, "an output is called 'y' already"),
        ("--rename x=a --rename y=a", 2, "can't both be called 'a'"),
    ],
)
def test_errors(edit, flags, status, message):
    assert message in edit("parts", flags, status)
