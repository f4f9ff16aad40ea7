load("//tools:pytest.bzl", "pytest_test")

cc_binary(
    name = "print_shapes",
    testonly = True,
    srcs = ["print_shapes.cc"],
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = [
        "//runtime/analysis/shapes",
        "//runtime/io:model",
        "@conda//:json",
    ],
)

pytest_test(
    name = "analysis_test",
    srcs = glob(["*_test.py"]),
    data = [
        "claims.py",
        "op_cases.py",
        "shape_cases.py",
        ":print_shapes",
        "//tests:judge",
    ],
)
