"""Compiles rule files to C++ matchers."""

def _graftc_impl(ctx):
    ctx.actions.run(
        executable = ctx.executable._graftc,
        arguments = [ctx.file.src.path, "-o", ctx.outputs.out.path] + (["--built-in"] if ctx.attr.built_in else []),
        inputs = [ctx.file.src] + ctx.files.imports,
        outputs = [ctx.outputs.out],
        mnemonic = "Graftc",
        progress_message = "Compiling rules %{input}",
    )

_graftc = rule(
    implementation = _graftc_impl,
    attrs = {
        "built_in": attr.bool(),
        "imports": attr.label_list(allow_files = True),
        "out": attr.output(mandatory = True),
        "src": attr.label(allow_single_file = [".rules"], mandatory = True),
        # Built for the target, so that it shares its object files with the optimizer instead of doubling the build.
        "_graftc": attr.label(default = Label("//compiler/backend:graftc"), executable = True, cfg = "target"),
    },
)

def graft_rules(name, srcs, imports = [], deps = [], built_in = False, **kwargs):
    """A C++ library that registers each rule file as a pass, named by the file's stem.

    Args:
      name: The library. A binary that depends on it has the passes.
      srcs: The rule files.
      imports: The other rule files and OpLists that they import.
      deps: The libraries that register their externs.
      built_in: For Graft's own rules, which a user's file of the same stem replaces.
      **kwargs: Passed to cc_library.
    """
    generated = []
    for src in srcs:
        stem = src.split(":")[-1].split("/")[-1].removesuffix(".rules")
        generated.append("%s/%s.cc" % (name + "_generated", stem))
        _graftc(
            name = "%s_%s_graftc" % (name, stem),
            src = src,
            out = generated[-1],
            imports = imports + [other for other in srcs if other != src and other not in imports],
            built_in = built_in,
            tags = kwargs.get("tags"),
            testonly = kwargs.get("testonly"),
        )
    native.cc_library(
        name = name,
        srcs = generated,
        deps = deps + [Label("//runtime/engine:rules")],
        alwayslink = True,
        **kwargs
    )
