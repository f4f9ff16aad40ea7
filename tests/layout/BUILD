load("//tools:pytest.bzl", "pytest_test")

HELPERS = [
    "graphs.py",
    "run_on_stock_cpu.py",
    "//bench/layout:transposes.py",
    "//tests/models:helpers",
]

# oneDNN is what lets a CPU run NCHW.
ENVIRONMENT = {"TF_ENABLE_ONEDNN_OPTS": "1"}

pytest_test(
    name = "layout_test",
    srcs = glob(
        ["*_test.py"],
        exclude = ["corpus_test.py"],
    ),
    data = HELPERS + ["//bench:keras_graphs"],
    env = ENVIRONMENT,
)

pytest_test(
    name = "corpus_test",
    srcs = ["corpus_test.py"],
    data = HELPERS,
    env = ENVIRONMENT,
)
