load("//tools:fuzz.bzl", "fuzz_target")
load("//tools:pytest.bzl", "pytest_test")
load("//tools:rules_test.bzl", "rules_test")

filegroup(
    name = "rule_files",
    srcs = glob(["rules/*"]),
    visibility = ["//tests:__subpackages__"],
)

# language_test runs every rule file. This one covers the macro.
rules_test(
    name = "tour_test",
    src = "rules/tour.rules",
    data = [":rule_files"],
    strict = True,
)

pytest_test(
    name = "language_test",
    srcs = glob(["*_test.py"]),
    data = [
        "errors.cases",
        "warnings.cases",
        ":rule_files",
        "//:graft",
        "//docs:builtins.md",
        "//docs:language.md",
        "//docs:tutorial.md",
        "//examples:tutorial/model.pbtxt",
        "//schema:builtins.inc",
        "//tests:judge",
        "//tools:document_builtins.py",
    ],
)

cc_library(
    name = "front_end_oracle",
    testonly = True,
    srcs = ["front_end_oracle.cc"],
    hdrs = ["front_end_oracle.h"],
    deps = [
        "//compiler",
        "//compiler:expand",
        "//compiler/lower",
    ],
)

fuzz_target(
    name = "front_end_fuzz",
    srcs = ["front_end_fuzz.cc"],
    deps = [":front_end_oracle"],
)

cc_test(
    name = "mutation_test",
    srcs = ["mutation_test.cc"],
    data = [
        "errors.cases",
        "warnings.cases",
        ":rule_files",
    ],
    deps = [
        ":front_end_oracle",
        "//compiler:resolve",
        "@conda//:gtest_main",
        "@conda//:re2",
    ],
)
