filegroup(
    name = "examples",
    srcs = ["input_pipeline.pbtxt"] + glob([
        "map_and_batch/*",
        "python/*",
        "tutorial/*",
    ]),
    visibility = [
        "//packages:__pkg__",
        "//tests:__subpackages__",
    ],
)

exports_files(["tutorial/model.pbtxt"])

# A workspace of its own, which `//...` passes over. Tests name its files through this list.
filegroup(
    name = "custom_optimizer_sources",
    srcs = [
        "custom_optimizer/BUILD",
        "custom_optimizer/WORKSPACE",
        "custom_optimizer/division.cc",
        "custom_optimizer/division.rules",
        "custom_optimizer/spread.cc",
    ],
    visibility = ["//tests:__subpackages__"],
)
