cc_library(
    name = "spelling",
    srcs = ["spelling.cc"],
    hdrs = ["spelling.h"],
    visibility = ["//visibility:public"],
    deps = ["@conda//:abseil"],
)
