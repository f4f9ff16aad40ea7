# Laid out as in the wheel. //packages adds the libraries and the command under graft/native.
filegroup(
    name = "python",
    srcs = ["graft/py.typed"] + glob(["**/*.py"]),
    visibility = ["//packages:__pkg__"],
)
