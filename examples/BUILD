filegroup(
    name = "examples",
    srcs = ["input_pipeline.pbtxt"] + glob(["map_and_batch/*"]),
    visibility = ["//tests:__subpackages__"],
)

exports_files(["tutorial/model.pbtxt"])
