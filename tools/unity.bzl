"""Joins C++ sources into one translation unit.

Most of a small file's compile time goes to the templates of its headers, which a unit instantiates once.
"""

UnityInfo = provider("The sources of a unit.", fields = ["sources"])

# The directives make warnings, debuggers and sanitizers name the original files and lines.
_JOIN = """unit=$1; shift; for file; do echo "#line 1 \\"$file\\""; cat "$file"; done >"$unit" """

def _unity_source_impl(ctx):
    unit = ctx.actions.declare_file(ctx.label.name + ".cc")
    ctx.actions.run_shell(
        inputs = ctx.files.srcs,
        outputs = [unit],
        arguments = [file.path for file in [unit] + ctx.files.srcs],
        command = _JOIN,
        mnemonic = "CppJoin",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([unit])), UnityInfo(sources = ctx.files.srcs)]

_unity_source = rule(
    implementation = _unity_source_impl,
    attrs = {"srcs": attr.label_list(allow_files = [".cc"])},
)

def joined(name, srcs):
    """Declares the unit of a library.

    Args:
      name: the library's name.
      srcs: its sources and private headers.

    Returns:
      `srcs` with the unit in place of its .cc files.
    """
    sources = [file for file in srcs if file.endswith(".cc")]
    if len(sources) < 2:
        return srcs
    _unity_source(name = name + ".unity", srcs = sources, visibility = ["//visibility:private"])
    return [file for file in srcs if file not in sources] + [name + ".unity"]
