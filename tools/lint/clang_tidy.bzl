"""Runs clang-tidy as one cached action per source file; see tools/lint/run."""

load("//tools:unity.bzl", "UnityInfo")

def _precompiled_headers(ctx):
    """Clang's twins of the headers that the target has GCC precompile."""
    copts = getattr(ctx.rule.attr, "copts", [])
    return [ctx.var["tidy_folder"] + "/" + flag.removesuffix(".h") for flag in copts if flag.endswith(".pch.h")]

def _tidy(ctx, target, source, compilation):
    stamp = ctx.actions.declare_file("%s.tidy/%s.ok" % (target.label.name, source.short_path))
    args = ctx.actions.args()
    args.add_all([stamp, ctx.var["clang_tidy"], "--quiet", "--config-file", ctx.file._config])
    if ctx.rule.attr.testonly:
        # Tests seed their generators on purpose.
        args.add("--checks=-bugprone-random-generator-seed")
    args.add_all([source, "--"])
    args.add_all(["--no-default-config", "--config=%s/flags.cfg" % ctx.var["tidy_folder"]])
    args.add_all(_precompiled_headers(ctx), before_each = "-include-pch")
    args.add_all(depset(transitive = [compilation.defines, compilation.local_defines]), format_each = "-D%s")
    args.add_all(compilation.quote_includes, before_each = "-iquote")

    # The other libraries' headers are found through flags.cfg.
    args.add_all([it for it in compilation.system_includes.to_list() if "nanobind" in it], before_each = "-isystem")
    ctx.actions.run_shell(
        inputs = depset([source, ctx.file._config], transitive = [compilation.headers]),
        outputs = [stamp],
        arguments = [args],
        command = 'stamp=$1; shift; "$@" >"$stamp" 2>&1 || { cat "$stamp"; exit 1; }',
        mnemonic = "ClangTidy",
        progress_message = "Linting " + source.short_path,
    )
    return stamp

def _clang_tidy_impl(target, ctx):
    if CcInfo not in target or target.label.workspace_name:
        return []
    private = [dep[CcInfo].compilation_context for dep in getattr(ctx.rule.attr, "implementation_deps", [])]
    compilation = cc_common.merge_compilation_contexts(
        compilation_contexts = [target[CcInfo].compilation_context] + private,
    )
    sources = [f for f in getattr(ctx.rule.files, "srcs", []) if f.is_source and f.extension == "cc"]

    # Each source of a unit is linted alone, which also shows that it includes what it needs.
    sources += [f for it in getattr(ctx.rule.attr, "srcs", []) if UnityInfo in it for f in it[UnityInfo].sources]
    return [OutputGroupInfo(clang_tidy = [_tidy(ctx, target, f, compilation) for f in sources])]

clang_tidy = aspect(
    implementation = _clang_tidy_impl,
    attrs = {"_config": attr.label(default = "//:.clang-tidy", allow_single_file = True)},
)
