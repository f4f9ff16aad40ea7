load("//tools:pytest.bzl", "pytest_test")

pytest_test(
    name = "cli_test",
    srcs = glob(["*_test.py"]),
    data = [
        "conftest.py",
        "//examples",
        "//tests:judge",
    ],
)
