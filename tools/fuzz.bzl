"""Fuzz targets, which tools/fuzz builds and runs."""

def fuzz_target(name, srcs, deps = [], **kwargs):
    """Declares the library NAME_fuzz, which ordinary builds compile, and the program that `tools/fuzz NAME` runs.

    Args:
      name: NAME_fuzz.
      srcs: The files that define LLVMFuzzerTestOneInput.
      deps: What they use.
      **kwargs: Passed to cc_library.
    """
    native.cc_library(name = name, srcs = srcs, deps = deps, testonly = True, alwayslink = True, **kwargs)
    native.cc_binary(
        name = name + "er",
        deps = [name],
        linkopts = ["-fsanitize=fuzzer"],
        tags = ["manual"],
        testonly = True,
    )
