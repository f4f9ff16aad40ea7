package(default_visibility = ["//compiler:tools"])

cc_library(
    name = "rule_syntax",
    srcs = ["rule_syntax.cc"],
    hdrs = ["rule_syntax.h"],
    visibility = ["//tools/layers:optimizer_users"],
    deps = [
        "//compiler:unit",
        "//runtime/graph",
        "//schema:op_ids",
        "@conda//:abseil",
    ],
)

cc_library(
    name = "same_structure",
    srcs = ["same_structure.cc"],
    hdrs = ["same_structure.h"],
    deps = ["//runtime/graph"],
)

cc_library(
    name = "rule_tests",
    srcs = [
        "run_test.cc",
        "test_graph.cc",
    ],
    hdrs = [
        "run_test.h",
        "test_graph.h",
    ],
    deps = [
        ":rule_syntax",
        ":same_structure",
        "//compiler",
        "//compiler/lower",
        "//runtime/engine:interpreter",
        "//runtime/engine:pass",
        "//schema:op_ids",
        "@conda//:abseil",
    ],
)
