package(default_visibility = ["//visibility:public"])

# The passes that Graft ships. Each registers itself by being linked.
cc_library(
    name = "built_in_passes",
    deps = [
        "//runtime/passes/cse",
        "//runtime/passes/fold_constants",
        "//runtime/passes/prune",
    ],
)

cc_library(
    name = "optimizer",
    srcs = [
        "optimize.cc",
        "pass_set.cc",
        "pipeline.cc",
        "report.cc",
    ],
    hdrs = [
        "optimize.h",
        "pass_set.h",
        "pipeline.h",
        "report.h",
    ],
    deps = [
        ":built_in_passes",
        ":stopwatch",
        "//runtime/analysis/shapes",
        "//runtime/engine:pass",
        "//runtime/io:model",
        "//schema/spelling",
        "@conda//:abseil",
        "@conda//:fmt",
        "@conda//:json",
    ],
)

cc_library(
    name = "stopwatch",
    hdrs = ["stopwatch.h"],
    visibility = ["//visibility:private"],
)
