cc_library(
    name = "program",
    srcs = ["decision_tree.cc"],
    hdrs = [
        "decision_tree.h",
        "program.h",
    ],
    visibility = ["//tools/layers:program_users"],
    deps = ["//schema:value"],
)
