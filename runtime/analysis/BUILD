package(default_visibility = ["//tools/layers:analysis_users"])

cc_library(
    name = "constants",
    srcs = ["constants.cc"],
    hdrs = ["constants.h"],
    deps = ["//runtime/graph"],
)

cc_library(
    name = "effects",
    srcs = ["effects.cc"],
    hdrs = ["effects.h"],
    deps = [
        "//runtime/graph",
        "//schema:op_ids",
        "@conda//:abseil",
    ],
)

cc_library(
    name = "reachability",
    srcs = ["reachability.cc"],
    hdrs = ["reachability.h"],
    deps = [
        "//runtime/graph",
        "@conda//:abseil",
    ],
)
