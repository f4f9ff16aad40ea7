# The language server.

# What the server answers, in no protocol's terms.
cc_library(
    name = "features",
    srcs = [
        "completion.cc",
        "cursor.cc",
        "cursor.h",
        "definition.cc",
        "hover.cc",
        "problems.cc",
        "signatures.cc",
        "signatures.h",
        "snapshot.cc",
    ],
    hdrs = [
        "features.h",
        "snapshot.h",
    ],
    deps = [
        "//compiler",
        "//compiler:op_list",
        "//compiler:parse",
        "//compiler:resolve",
        "//schema:builtins",
        "@conda//:abseil",
        "@conda//:re2",
    ],
)

cc_library(
    name = "lsp",
    srcs = [
        "server.cc",
        "transport.cc",
        "transport.h",
        "workspace.cc",
        "workspace.h",
    ],
    hdrs = ["server.h"],
    visibility = ["//tools/layers:optimizer_users"],
    deps = [
        ":features",
        "//authoring/format",
        "@conda//:abseil",
        "@conda//:json",
        "@conda//:re2",
    ],
)
