cc_library(
    name = "prune",
    srcs = [
        "function_reach.cc",
        "function_reach.h",
        "prune.cc",
    ],
    visibility = [
        "//bench:__subpackages__",
        "//optimizer:__pkg__",
    ],
    deps = [
        "//runtime/analysis:effects",
        "//runtime/engine:pass",
        "//runtime/graph",
        "@conda//:abseil",
    ],
    alwayslink = True,
)
