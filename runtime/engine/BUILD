package(default_visibility = ["//visibility:public"])

cc_library(
    name = "pass",
    srcs = [
        "pass_context.cc",
        "pass_manager.cc",
        "pass_registry.cc",
    ],
    hdrs = [
        "pass.h",
        "pass_context.h",
        "pass_manager.h",
        "pass_registry.h",
    ],
    deps = [
        "//runtime/analysis:effects",
        "//runtime/analysis/shapes",
        "//runtime/graph",
        "@conda//:abseil",
        "@conda//:fmt",
    ],
)

cc_library(
    name = "anchors",
    srcs = ["anchors.cc"],
    hdrs = ["anchors.h"],
    deps = ["//runtime/graph"],
)
