"""Precompiles a header with the flags of the current configuration."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

def _precompiled_header_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    libraries = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps]).compilation_context
    variables = cc_common.create_compile_variables(
        feature_configuration = features,
        cc_toolchain = toolchain,
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts,
        quote_include_directories = depset([ctx.label.workspace_root or "."]),
        system_include_directories = libraries.system_includes,
        preprocessor_defines = libraries.defines,
        use_pic = True,
    )
    flags = cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = "c++-compile",
        variables = variables,
    )

    # GCC looks for NAME.h.gch beside NAME.h. Where that doesn't suit its flags, it reads the empty
    # NAME.h, and the source's own includes do the work.
    header = ctx.actions.declare_file(ctx.label.name + ".pch.h")
    compiled = ctx.actions.declare_file(header.basename + ".gch")
    ctx.actions.write(header, "")
    ctx.actions.run(
        executable = toolchain.compiler_executable,
        arguments = flags + ["-x", "c++-header", ctx.file.src.path, "-o", compiled.path],
        inputs = depset([ctx.file.src, ctx.file._common], transitive = [libraries.headers]),
        outputs = [compiled],
        mnemonic = "CppPrecompile",
        use_default_shell_env = True,
    )
    return [CcInfo(compilation_context = cc_common.create_compilation_context(headers = depset([header, compiled])))]

precompiled_header = rule(
    implementation = _precompiled_header_impl,
    attrs = {
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo]),
        "src": attr.label(allow_single_file = True),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
        "_common": attr.label(default = "//tools/precompiled:common.h", allow_single_file = True),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
