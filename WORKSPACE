workspace(name = "graft")

load("//tools:dependencies.bzl", "graft_dependencies")

graft_dependencies()
