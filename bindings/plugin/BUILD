load("//bindings:library.bzl", "shared_library")

package(default_visibility = ["//packages:__pkg__"])

HEADERS = [
    "plugin.h",
    "tensorflow_abi.h",
]

shared_library(
    name = "libgraft_plugin.so",
    srcs = [
        "plugin.cc",
        "tensorflow_abi.cc",
        "//bindings/c:libgraft.so",
    ] + HEADERS,
    deps = ["//bindings/c:header"],
)

shared_library(
    name = "libgraft_plugin_gpu.so",
    srcs = [
        "gpu.cc",
        ":libgraft_plugin.so",
    ] + HEADERS,
    deps = ["//bindings/c:header"],
)
