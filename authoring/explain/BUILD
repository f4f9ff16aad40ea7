package(default_visibility = ["//cli:__pkg__"])

cc_library(
    name = "places",
    srcs = ["places.cc"],
    hdrs = ["places.h"],
    deps = [
        "//runtime/graph",
        "//runtime/io:tensor_name",
        "//schema/spelling",
        "//schema/spelling:node_names",
        "@conda//:abseil",
        "@conda//:fmt",
    ],
)

cc_library(
    name = "pattern",
    srcs = ["pattern.cc"],
    hdrs = ["pattern.h"],
    deps = [
        ":places",
        "//compiler:unit",
        "//optimizer/rule_tests:rule_syntax",
        "//runtime/analysis:constants",
        "//runtime/analysis/shapes",
        "//schema:op_ids",
        "@conda//:abseil",
    ],
)

# One attempt at one rule, and the words for how it failed.
cc_library(
    name = "probe",
    srcs = [
        "fault.cc",
        "probe.cc",
        "rule_source.cc",
    ],
    hdrs = [
        "fault.h",
        "probe.h",
        "rule_source.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        ":places",
        "//compiler",
        "//compiler:unit",
        "//runtime/engine:interpreter",
        "@conda//:abseil",
        "@conda//:fmt",
    ],
)

cc_library(
    name = "explain",
    srcs = [
        "explain.cc",
        "history.cc",
        "history.h",
        "rewrite_log.cc",
        "rewrite_log.h",
        "watcher.cc",
        "watcher.h",
    ],
    hdrs = [
        "explain.h",
        "findings.h",
    ],
    deps = [
        ":places",
        ":probe",
        "//optimizer",
        "//schema/spelling",
        "@conda//:abseil",
        "@conda//:fmt",
    ],
)
