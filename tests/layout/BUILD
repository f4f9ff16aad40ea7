load("//tools:pytest.bzl", "pytest_test")

pytest_test(
    name = "layout_test",
    srcs = glob(["*_test.py"]),
    data = [
        "graphs.py",
        "run_on_stock_cpu.py",
        "//bench:keras_graphs",
        "//bench/layout:transposes.py",
        "//tests:judge",
    ],
    # oneDNN is what lets a CPU run NCHW.
    env = {"TF_ENABLE_ONEDNN_OPTS": "1"},
)
