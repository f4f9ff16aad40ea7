cc_library(
    name = "fold_constants",
    srcs = [
        "fold_constants.cc",
        "growth.cc",
        "growth.h",
        "replace.cc",
        "replace.h",
    ],
    visibility = [
        "//bench:__subpackages__",
        "//optimizer:__pkg__",
    ],
    deps = [
        "//runtime/analysis:constants",
        "//runtime/analysis:effects",
        "//runtime/analysis/evaluate",
        "//runtime/analysis/op_shapes",
        "//runtime/analysis/shapes",
        "//runtime/engine:anchors",
        "//runtime/engine:dropped_inputs",
        "//runtime/engine:filters",
        "//runtime/engine:pass",
        "//runtime/graph",
        "//schema:op_ids",
        "@conda//:abseil",
    ],
    alwayslink = True,
)
