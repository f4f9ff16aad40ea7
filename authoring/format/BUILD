cc_library(
    name = "format",
    srcs = [
        "atoms.cc",
        "atoms.h",
        "format.cc",
        "printer.cc",
        "printer.h",
    ],
    hdrs = ["format.h"],
    visibility = ["//tools/layers:optimizer_users"],
    deps = [
        "//compiler:parse",
        "//compiler:source",
        "@conda//:abseil",
    ],
)
