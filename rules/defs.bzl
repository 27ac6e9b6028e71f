"""Bazel rules that run onnxmill. See docs/zoo.md."""

_MODEL_FILES = [".onnx", ".onnxtxt"]

def _expanded_options(ctx):
    return [ctx.expand_location(option, ctx.attr.data) for option in ctx.attr.options]

def _quoted(words):
    return " ".join(["'%s'" % word.replace("'", "'\\''") for word in words])

def _onnx_optimize_impl(ctx):
    model = ctx.outputs.out or ctx.actions.declare_file(ctx.label.name + ".onnx")
    outputs = [model]
    if ctx.attr.external_data:
        outputs.append(ctx.actions.declare_file(model.basename + ".data", sibling = model))

    # Bazel must know the files beforehand, so the saver gets no choice.
    layout = ["--external-data", "always" if ctx.attr.external_data else "never", "--metadata", "keep"]
    command = [ctx.executable._onnxmill.path, "optimize", ctx.file.src.path, "-o", model.path]
    ctx.actions.run_shell(
        # A model without weights has no data file, and gets an empty one.
        command = '"$@" && touch ' + _quoted([file.path for file in outputs]),
        arguments = command + layout + _expanded_options(ctx),
        tools = [ctx.attr._onnxmill[DefaultInfo].files_to_run],
        inputs = [ctx.file.src] + ctx.files.data,
        outputs = outputs,
        mnemonic = "OnnxOptimize",
        progress_message = "Optimizing %{input}",
        use_default_shell_env = True,
    )
    return DefaultInfo(files = depset(outputs), runfiles = ctx.runfiles(outputs))

onnx_optimize = rule(
    doc = "Runs `onnxmill optimize` on one model.",
    implementation = _onnx_optimize_impl,
    attrs = {
        "data": attr.label_list(allow_files = True, doc = "The model's data files, and samples."),
        "external_data": attr.bool(doc = "Whether the weights go into a second file, OUT.data."),
        "options": attr.string_list(doc = "Flags of `optimize`; $(execpath) works for `data`."),
        "out": attr.output(doc = "By default, NAME.onnx."),
        "src": attr.label(allow_single_file = True, mandatory = True),
        # "exec" would compile onnxmill a second time, for the same platform.
        "_onnxmill": attr.label(default = "//rules:tool", executable = True, cfg = "target"),
    },
)

def _onnx_regression_test_impl(ctx):
    models = [file for file in ctx.files.models if "." + file.extension.lower() in _MODEL_FILES]
    sources = models + ctx.files.manifest
    if not sources:
        fail("give it `models` or a `manifest`")
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.expand_template(
        template = ctx.file._template,
        output = script,
        is_executable = True,
        substitutions = {
            "@ARGUMENTS@": _quoted([file.short_path for file in sources] + _expanded_options(ctx)),
            "@BASELINE@": _quoted([ctx.file.baseline.short_path if ctx.file.baseline else ""]),
            "@ONNXMILL@": _quoted([ctx.executable._onnxmill.short_path]),
        },
    )
    files = ctx.files.models + ctx.files.manifest + ctx.files.data + ctx.files.baseline
    runfiles = ctx.runfiles(files).merge(ctx.attr._onnxmill[DefaultInfo].default_runfiles)
    return DefaultInfo(executable = script, runfiles = runfiles)

onnx_regression_test = rule(
    doc = "Runs `onnxmill zoo`. Under `bazel run`, --update-baseline rewrites its baseline.",
    implementation = _onnx_regression_test_impl,
    test = True,
    attrs = {
        "baseline": attr.label(allow_single_file = [".json"]),
        "data": attr.label_list(allow_files = True, doc = "Data files, samples, a manifest's models."),
        "manifest": attr.label(allow_single_file = [".json"]),
        "models": attr.label_list(allow_files = True, doc = "Other files among them count as data."),
        "options": attr.string_list(doc = "Flags of `zoo`; $(rootpath) works for `data`."),
        "_onnxmill": attr.label(default = "//rules:tool", executable = True, cfg = "target"),
        "_template": attr.label(default = "//rules:regression_test.sh", allow_single_file = True),
    },
)
