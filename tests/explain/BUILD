load("//tools:pytest.bzl", "pytest_test")

pytest_test(
    name = "explain_test",
    srcs = glob(["*_test.py"]),
    data = [
        "asking.py",
        "conftest.py",
        "//docs:explain.md",
        "//examples:tutorial/model.pbtxt",
        "//rules:sources",
        "//tests:judge",
    ],
)
