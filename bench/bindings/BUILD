cc_binary(
    name = "time_calls",
    srcs = ["time_calls.cc"],
    tags = ["manual"],  # Only bench/run builds it.
    deps = [
        "//bindings/c",
        "//optimizer",
        "//optimizer:stopwatch",
        "@conda//:abseil",
        "@conda//:fmt",
    ],
)
