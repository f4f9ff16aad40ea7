exports_files([
    "document_builtins.py",
    "document_rules.py",
    "run_pytest.sh",
    "run_rules_test.sh",
])

config_setting(
    name = "asan",
    define_values = {"sanitizer": "asan"},
    visibility = ["//tests:__subpackages__"],
)
