"""Tests written in Python, run by the interpreter that has TensorFlow."""

def pytest_test(name, srcs, data = [], **kwargs):
    """Runs pytest on `srcs`. `--test_filter` is pytest's `-k`.

    Args:
      name: The test target.
      srcs: The test files.
      data: What they import, run or read.
      **kwargs: Passed to sh_test.
    """
    python = Label("@tensorflow//:bin/python")
    native.sh_test(
        name = name,
        srcs = [Label("//tools:run_pytest.sh")],
        args = ["$(rootpath %s)" % file for file in [python] + srcs],
        data = [python] + srcs + data,
        **kwargs
    )
