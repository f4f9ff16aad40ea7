exports_files([
    "run_pytest.sh",
    "run_rules_test.sh",
])
