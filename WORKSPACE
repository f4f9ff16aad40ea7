workspace(name = "graft")

load("//tools:dependencies.bzl", "conda_environment", "graft_dependencies")

graft_dependencies()

conda_environment(
    name = "packaging",
    build_file = "//tools:environments/packages.BUILD",
    environment = "packages",
    links = [
        "bin/patchelf",
        "bin/python",
    ],
)
