genrule(
    name = "sources",
    srcs = ["Rules.g4"],
    outs = [
        "RulesLexer.cpp",
        "RulesLexer.h",
        "RulesParser.cpp",
        "RulesParser.h",
    ],
    cmd = "$(location @conda//:bin/antlr4) -Dlanguage=Cpp -Werror -no-listener -package graft::grammar " +
          "-Xexact-output-dir -o $(RULEDIR) $<",
    tools = ["@conda//:bin/antlr4"],
)

cc_library(
    name = "grammar",
    srcs = [
        "RulesLexer.cpp",
        "RulesParser.cpp",
    ],
    hdrs = [
        "RulesLexer.h",
        "RulesParser.h",
    ],
    copts = ["-w"],
    visibility = ["//compiler:__pkg__"],
    deps = ["@antlr//:runtime"],
)
