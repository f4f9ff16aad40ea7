cc_binary(
    name = "graft",
    visibility = ["//visibility:public"],
    deps = ["//cli:main"],
)
