load("@graft//tools:graft_rules.bzl", "graft_rules")

cc_library(
    name = "division_externs",
    srcs = ["division.cc"],
    deps = [
        "@graft//optimizer",
        "@graft//runtime/engine:rules",
    ],
    alwayslink = True,
)

graft_rules(
    name = "division",
    srcs = ["division.rules"],
    deps = [":division_externs"],
)

cc_library(
    name = "spread",
    srcs = ["spread.cc"],
    deps = [
        "@conda//:abseil",
        "@graft//runtime/engine:pass",
        "@graft//runtime/graph",
    ],
    alwayslink = True,
)

cc_binary(
    name = "my_graft",
    visibility = ["//visibility:public"],
    deps = [
        ":division",
        ":spread",
        "@graft//cli:main",
    ],
)
