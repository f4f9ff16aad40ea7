load("//tools:rules_test.bzl", "rules_test")

filegroup(
    name = "rules",
    srcs = glob(
        ["*"],
        exclude = ["BUILD"],
    ),
    visibility = [
        "//packages:__pkg__",
        "//tests:__subpackages__",
    ],
)

[
    rules_test(
        name = file.removesuffix(".rules") + "_test",
        src = file,
        data = ["custom_ops.pbtxt"],
        strict = True,
    )
    for file in glob(["*.rules"])
]
