"""Runs a script that fills a folder, as the names of a package's files are not known in advance."""

def _script_folder_impl(ctx):
    output = ctx.actions.declare_directory(ctx.attr.folder)
    arguments = ctx.actions.args().add("-I").add(ctx.file.script).add("--output", output.path)
    inputs = [ctx.file.script] + ctx.files.data
    for target, flag in ctx.attr.flags.items():
        arguments.add_all(flag, target.files, expand_directories = False)
        inputs += target.files.to_list()
    ctx.actions.run(
        executable = ctx.file._python,
        arguments = [arguments],
        inputs = inputs,
        outputs = [output],
        use_default_shell_env = True,
        mnemonic = "Package",
        progress_message = "Packaging %{output}",
    )
    return [DefaultInfo(files = depset([output]), runfiles = ctx.runfiles([output]))]

script_folder = rule(
    implementation = _script_folder_impl,
    attrs = {
        "data": attr.label_list(allow_files = True, doc = "What the script reads by its path in the workspace."),
        "flags": attr.label_keyed_string_dict(allow_files = True, doc = "The flag that lists each target's files."),
        "folder": attr.string(mandatory = True),
        "script": attr.label(allow_single_file = [".py"], mandatory = True),
        "_python": attr.label(default = Label("@packaging//:bin/python"), allow_single_file = True),
    },
)
