cc_binary(
    name = "round_trip",
    srcs = ["round_trip.cc"],
    deps = [
        "//runtime/io:model",
        "@conda//:fmt",
    ],
)
