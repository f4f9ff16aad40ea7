package(default_visibility = ["//cli:__subpackages__"])

cc_library(
    name = "terminal",
    srcs = ["terminal.cc"],
    hdrs = ["terminal.h"],
    deps = [
        "@conda//:abseil",
        "@conda//:fmt",
    ],
)

cc_library(
    name = "command",
    srcs = ["command.cc"],
    hdrs = ["command.h"],
    deps = [
        ":terminal",
        "@conda//:abseil",
    ],
)

# All of `graft`. A cc_binary that depends on this, and on rules and passes of its own, is a custom `graft`.
cc_library(
    name = "main",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":command",
        "@conda//:cli11",
        "@conda//:fmt",
    ],
    alwayslink = True,
)
