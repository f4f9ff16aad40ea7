cc_library(
    name = "parts",
    srcs = ["parts.cc"],
    hdrs = ["parts.h"],
    linkopts = ["-pthread"],
    visibility = ["//runtime:__subpackages__"],
    deps = ["@conda//:abseil"],
)
