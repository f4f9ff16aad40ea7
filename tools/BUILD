exports_files([
    "document_builtins.py",
    "document_rules.py",
    "run_pytest.sh",
    "run_rules_test.sh",
])
