load("//tools:pytest.bzl", "pytest_test")

pytest_test(
    name = "fmt_test",
    srcs = ["fmt_test.py"],
    data = [
        "layouts.cases",
        "random_syntax.py",
        "//:graft",
        "//docs:editors.md",
        "//examples",
        "//examples:custom_optimizer_sources",
        "//examples/rules",
        "//gpu_layout:transposes.rules",
        "//rules:sources",
        "//tests:judge",
        "//tests/engine:random_rule_sources",
        "//tests/engine:rule_files",
        "//tests/language:rule_files",
    ],
    python = "@editors//:bin/python",
)

pytest_test(
    name = "lsp_test",
    srcs = [
        "highlighting_test.py",
        "lsp_test.py",
        "protocol_test.py",
    ],
    data = [
        "conftest.py",
        "neovim.py",
        "tokenize.js",
        "wire.py",
        "//:graft",
        "//docs:editors.md",
        "//editors",
        "//rules:sources",
        "//tests:judge",
    ],
    python = "@editors//:bin/python",
)
