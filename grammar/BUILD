# A parser that never looks further than one token needs ANTLR's automaton only to word an error, and building that
# takes longer than parsing a small file. So its constructor loses the two lines that do: see compiler/parse.cc.
genrule(
    name = "sources",
    srcs = ["Rules.g4"],
    outs = [
        "RulesLexer.cpp",
        "RulesLexer.h",
        "RulesParser.cpp",
        "RulesParser.h",
    ],
    cmd = """
        $(location @conda//:bin/antlr4) -Dlanguage=Cpp -Werror -no-listener -package graft::grammar \\
            -Xexact-output-dir -o $(RULEDIR) $<
        if grep adaptivePredict $(location RulesParser.cpp); then
            echo 'Rules.g4 needs more than one token of lookahead' >&2; exit 1
        fi
        sed -i '/^  RulesParser::initialize();$$/d; /^  _interpreter = new /d' $(location RulesParser.cpp)
    """,
    tools = ["@conda//:bin/antlr4"],
)

cc_binary(
    name = "tabulate_lexer",
    srcs = [
        "RulesLexer.cpp",
        "RulesLexer.h",
        "lexer_table.h",
        "tabulate_lexer.cc",
    ],
    copts = [
        "-O0",
        "-w",
    ],
    deps = ["@antlr//:runtime"],
)

genrule(
    name = "lexer_table",
    outs = ["lexer_table.inc"],
    cmd = "$(location :tabulate_lexer) > $@",
    tools = [":tabulate_lexer"],
)

cc_library(
    name = "grammar",
    srcs = ["RulesParser.cpp"],
    hdrs = [
        "RulesParser.h",
        "lexer_table.h",
    ],
    copts = ["-w"],
    textual_hdrs = ["lexer_table.inc"],
    visibility = ["//compiler:__pkg__"],
    deps = ["@antlr//:runtime"],
)
