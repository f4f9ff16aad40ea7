cc_library(
    name = "rebatch",
    srcs = [
        "elements.cc",
        "elements.h",
        "ends.cc",
        "ends.h",
        "rebatch.cc",
        "row_wise.cc",
        "row_wise.h",
        "splitter.cc",
        "splitter.h",
    ],
    visibility = ["//optimizer:__pkg__"],
    deps = [
        "//runtime/passes/data:emitter",
        "//runtime/passes/data:pass_parts",
        "//runtime/passes/data:surroundings",
        "//schema:elementwise_ops",
    ],
    alwayslink = True,
)
