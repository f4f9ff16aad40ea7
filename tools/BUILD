exports_files([
    "document_builtins.py",
    "run_pytest.sh",
    "run_rules_test.sh",
])
