"""Shared libraries that export only Graft's C functions."""

def shared_library(name, **kwargs):
    """A shared library whose soname is `name`.

    Args:
      name: The file's name.
      **kwargs: Passed to cc_binary.
    """
    exports = Label("//bindings:exports.lds")
    native.cc_binary(
        name = name,
        additional_linker_inputs = [exports],
        linkopts = [
            "-Wl,--version-script=$(location %s),--undefined-version" % exports,
            "-Wl,-soname," + name,
            "-ldl",
            "-pthread",
            # TensorFlow keeps pointers into the plugin, and threads keep destructors in the library.
            "-Wl,-z,nodelete,-z,defs",
        ],
        linkshared = True,
        **kwargs
    )
