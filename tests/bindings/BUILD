load("@conda//:prefix.bzl", "PREFIX")
load("//tools:pytest.bzl", "pytest_test")

INSTALLED = [
    "conftest.py",
    "installed.py",
    "//packages",
    "//tests:judge",
]

pytest_test(
    name = "footprint_test",
    srcs = ["footprint_test.py"],
    data = INSTALLED,
    tags = ["unsanitized"],
)

pytest_test(
    name = "bindings_test",
    srcs = glob(
        ["*_test.py"],
        exclude = ["footprint_test.py"],
    ),
    data = INSTALLED + [
        "twice_op.c",
        "//:README.md",
        "//:pyproject.toml",
        "//docs:c-api.md",
        "//examples",
        "//packages:backend.py",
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
