cc_library(
    name = "program",
    srcs = ["decision_tree.cc"],
    hdrs = [
        "decision_tree.h",
        "program.h",
    ],
    visibility = ["//visibility:public"],
    deps = ["//schema:value"],
)
