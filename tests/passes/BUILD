load("//tools:pytest.bzl", "pytest_test")

pytest_test(
    name = "passes_test",
    srcs = glob(["*_test.py"]),
    data = [
        "graphs.py",
        "//bench:keras_graphs",
        "//bench:survey_graphs",
        "//tests:judge",
    ],
)

exports_files(["graphs.py"])
