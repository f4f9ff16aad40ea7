filegroup(
    name = "editors",
    srcs = glob(
        [
            "neovim/**",
            "vscode/*.json",
        ],
    ),
    visibility = ["//tests:__subpackages__"],
)
