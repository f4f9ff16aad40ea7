# Laid out as in the wheel. //packages adds the libraries and the command under graft/native.
filegroup(
    name = "python",
    srcs = glob([
        "**/*.py",
        "graft/py.typed",
    ]),
    visibility = ["//packages:__pkg__"],
)
