load("//tools:pytest.bzl", "pytest_test")

pytest_test(
    name = "custom_optimizer_test",
    timeout = "eternal",
    srcs = ["custom_optimizer_test.py"],
    data = [
        "//examples:custom_optimizer_sources",
        "//tests:judge",
    ],
    # It runs a Bazel of its own, in the checkout and on every core.
    tags = [
        "exclusive",
        "no-sandbox",
    ],
)
