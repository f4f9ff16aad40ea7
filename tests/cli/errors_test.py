"""Each mistake gets one error that names its place, the right exit status, and leaves every file as it was."""

import subprocess

import pytest

from tests.binary import built, graft


def refuse(folder, *arguments, status, source="in.pbtxt"):
    """Returns the error of a run that must fail."""
    (folder / "out.pb").write_text("an earlier result")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = graft("optimize", source, "-o", "out.pb", *arguments, status=status)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    assert result.stdout == "" and result.stderr.count("error:") == 1
    return result.stderr


def test_a_missing_file(folder):
    error = refuse(folder, source="absent.pb", status=1)
    assert "absent.pb" in error and "No such file" in error


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        (b"", "empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a"),
        (b'node { name: "a" op: "NoOp" }\nnode { nmae: "b" }', "bad.pb:2:"),
        (b'node { name: "a" op: "NoOp" input: "^ghost" }', "'a'"),
        (b'node { name: "a" op: "NoOp" input: "^ghost" }', "ghost"),
        (b'node { name: "twin" op: "NoOp" } node { name: "twin" op: "NoOp" }', "'twin'"),
    ],
    ids=["empty", "foreign", "typo", "dangling_consumer", "dangling_input", "duplicate_name"],
)
def test_a_bad_file(folder, contents, expected):
    (folder / "bad.pb").write_bytes(contents)
    error = refuse(folder, source="bad.pb", status=1)
    assert error.startswith("error: bad.pb") and expected in error


def test_a_truncated_file(folder):
    graft("optimize", "in.pbtxt", "-o", "cut.pb", "--passes", "none")
    (folder / "cut.pb").write_bytes((folder / "cut.pb").read_bytes()[:-5])
    error = refuse(folder, source="cut.pb", status=1)
    assert error.startswith("error: cut.pb") and "truncated" in error


@pytest.mark.parametrize("flag", ["--fetch", "--feed"])
def test_a_node_that_the_graph_lacks(folder, flag):
    error = refuse(folder, flag, "first,angel", status=1)
    assert "in.pbtxt" in error and "'angel'" in error and "did you mean 'angle'?" in error


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--passes", "prune,ces"], "--passes: unknown pass 'ces'; did you mean 'cse'?"),
        (["--passes", "defualt"], "did you mean 'default'?"),
        (["--passes", "everything"], "unknown pass 'everything'; the passes are "),
        (["--passes", "cse,,prune"], "unknown pass ''"),
        (["--passes", "cse:depth=2"], "pass 'cse' takes no options"),
        (["--passes", "default:fast=true"], "'default' takes no options"),
        (["--disable", "MergeDuplicate"], "--disable: unknown rule 'MergeDuplicate'; did you mean 'MergeDuplicates'?"),
        (["--fecth", "result"], "'--fecth'; did you mean '--fetch'?"),
        (["--max-rewrites", "-1"], "--max-rewrites"),
        (["--max-rewrites", "many"], "--max-rewrites"),
        (["--report", "./in.pbtxt"], "--report would overwrite in.pbtxt"),
        (["--report", "out.pb"], "--report would overwrite out.pb"),
        (["--passes"], "--passes"),
        (["extra.pb"], "extra.pb"),
    ],
)
def test_bad_usage(folder, arguments, expected):
    assert expected in refuse(folder, *arguments, status=2)


def test_a_report_that_cannot_be_written(folder):
    assert "absent/report.json: no such folder" in refuse(folder, "--report", "absent/report.json", status=1)


def test_a_missing_list_of_ops(folder):
    assert "ops.pbtxt" in refuse(folder, "--ops", "ops.pbtxt", status=1)


def test_a_missing_rule_file(folder):
    assert "my.rules" in refuse(folder, "--rules", "my.rules", status=1)


def test_a_mistake_in_a_rule(folder):
    (folder / "my.rules").write_text("rule R {\n  Relu(Conv2d(x, w)) => x\n}\n")
    error = refuse(folder, "--rules", "my.rules", status=1)
    assert error.startswith("my.rules:2:8: error: unknown op 'Conv2d'; did you mean 'Conv2D'?")


def test_rules_that_never_settle(folder):
    (folder / "my.rules").write_text("rule There { Sin(x) => Cos(x) }\nrule Back { Cos(x) => Sin(x) }\n")
    error = refuse(folder, "--rules", "my.rules", status=1)
    assert "There" in error and "Back" in error


def test_an_extern_that_the_binary_lacks(folder):
    (folder / "my.rules").write_text("extern fn lucky(n: string) -> bool\nrule R { Sin(x) where lucky(name(x)) => x }")
    assert "lucky" in refuse(folder, "--rules", "my.rules", status=1)


def test_two_rule_files_of_one_name(folder):
    for name in ("my.rules", "my.txt"):
        (folder / name).write_text("rule R { Sin(x) => Cos(x) }")
    error = refuse(folder, "--rules", "my.rules", "--rules", "my.txt", status=1)
    assert error == "my.txt: error: another rule file is already the pass 'my'\n"


def test_a_name_cannot_control_the_terminal(folder):
    error = refuse(folder, "--fetch", "a\x1b[2J\u009b", status=1)
    assert "\x1b" not in error and "\u009b" not in error and "[2J" in error


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], "optimize"),
        (["optimise", "in.pbtxt"], "'optimise'; did you mean 'optimize'?"),
        (["optimize", "in.pbtxt"], "--output is required"),
    ],
)
def test_an_incomplete_command(folder, arguments, expected):
    assert expected in graft(*arguments, status=2).stderr


def test_a_report_inside_a_saved_model(tmp_path):
    model = tmp_path / "model" / "saved_model.pbtxt"
    model.parent.mkdir()
    text = 'meta_graphs { graph_def { node { name: "a" op: "NoOp" } } }'
    model.write_text(text)
    result = graft("optimize", "model/", "-o", "out", "--report", model, status=2, cwd=tmp_path)
    assert "--report must be outside the model's folder model/" in result.stderr
    assert model.read_text() == text


@pytest.mark.parametrize("command", ["inspect in.pbtxt --json", "check my.rules --expand", "passes", "--help"])
def test_output_that_is_lost(folder, command):
    (folder / "my.rules").write_text("// Longer than any buffer.\n" * 5000 + "rule R { Sin(x) => Cos(x) }\n")
    with open("/dev/full", "w") as full:
        result = subprocess.run([built("graft"), *command.split()], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (1, "error: cannot write to standard output\n")
