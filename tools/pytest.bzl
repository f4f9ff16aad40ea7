"""Tests written in Python."""

def pytest_test(name, srcs, data = [], python = Label("@tensorflow//:bin/python"), **kwargs):
    """Runs pytest on `srcs`. `--test_filter` is pytest's `-k`.

    Args:
      name: The test target.
      srcs: The test files.
      data: What they import, run or read.
      python: The interpreter. By default, the one that has TensorFlow.
      **kwargs: Passed to sh_test.
    """
    native.sh_test(
        name = name,
        srcs = [Label("//tools:run_pytest.sh")],
        args = ["$(rootpath %s)" % file for file in [python] + srcs],
        data = [python] + srcs + data,
        **kwargs
    )
