cc_library(
    name = "runtime",
    srcs = ["lib/libantlr4-runtime.a"],
    hdrs = glob(["include/antlr4-runtime/**"]),
    includes = ["include/antlr4-runtime"],
    visibility = ["//visibility:public"],
)
