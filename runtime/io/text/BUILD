cc_library(
    name = "text",
    srcs = [
        "message_types.cc",
        "message_types.h",
        "parser.cc",
        "printer.cc",
        "scanner.cc",
        "scanner.h",
    ],
    hdrs = ["text_format.h"],
    visibility = [
        "//runtime/io:__pkg__",
        "//tests/models:__pkg__",
    ],
    deps = [
        "//runtime/io:fault",
        "//runtime/io:format",
        "//runtime/io:rope",
        "//runtime/io:wire",
        "//schema:model_proto",
        "//schema/spelling",
        "@conda//:abseil",
        "@conda//:fmt",
    ],
)

cc_test(
    name = "text_test",
    size = "small",
    srcs = ["text_format_test.cc"],
    deps = [
        ":text",
        "@conda//:gtest_main",
    ],
)
