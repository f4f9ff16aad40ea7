exports_files(
    ["transposes.py"],
    visibility = ["//tests/layout:__pkg__"],
)

cc_binary(
    name = "estimate",
    srcs = ["estimate.cc"],
    deps = ["//gpu_layout:cost_model"],
)
