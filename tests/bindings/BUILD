load("//tools:pytest.bzl", "pytest_test")

pytest_test(
    name = "bindings_test",
    srcs = glob(["*_test.py"]),
    data = [
        "conftest.py",
        "installed.py",
        "//:README.md",
        "//:pyproject.toml",
        "//docs:c-api.md",
        "//examples",
        "//packages",
        "//packages:backend.py",
        "//tests:judge",
    ],
)
