package(default_visibility = ["//visibility:public"])

genrule(
    name = "message_sources",
    srcs = ["data/messages.binpb"],
    outs = [
        "graph.pb.cc",
        "graph.pb.h",
        "model.pb.cc",
        "model.pb.h",
    ],
    cmd = "$(location @conda//:bin/protoc) --descriptor_set_in=$< --cpp_out=$(RULEDIR)/.. " +
          "schema/graph.proto schema/model.proto",
    tools = ["@conda//:bin/protoc"],
)

# GraphDef and its parts. Slow to compile: include it from source files only, and from few.
cc_library(
    name = "graph_proto",
    srcs = ["graph.pb.cc"],
    hdrs = ["graph.pb.h"],
    deps = ["@conda//:protobuf"],
)

# MetaGraphDef, SavedModel and their parts.
cc_library(
    name = "model_proto",
    srcs = ["model.pb.cc"],
    hdrs = ["model.pb.h"],
    deps = [":graph_proto"],
)
