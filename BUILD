cc_binary(
    name = "graft",
    visibility = ["//visibility:public"],
    deps = ["//cli:main"],
)

alias(
    name = "graftc",
    actual = "//compiler/backend:graftc",
    visibility = ["//visibility:public"],
)

exports_files([
    "LICENSE",
    "README.md",
    "pyproject.toml",
])
