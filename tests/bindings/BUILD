load("@conda//:prefix.bzl", "PREFIX")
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
    env = select({
        # ASan must be the first library of a process, and Python and TensorFlow do not free everything at exit.
        "//tools:asan": {
            "LD_PRELOAD": "{0}/lib/libasan.so {0}/lib/libubsan.so".format(PREFIX),
            "LSAN_OPTIONS": "detect_leaks=0",
        },
        "//conditions:default": {},
    }),
)
