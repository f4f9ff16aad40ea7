"""Runs the files in rules/, as written and as expanded, and checks that `graft test` can tell a wrong one."""

import shutil

import pytest

from tests.binary import ROOT, graft

RULES = ROOT / "tests/language/rules"
FILES = sorted(path.name for path in RULES.glob("*.rules"))


@pytest.mark.parametrize("name", FILES)
def test_the_file_and_its_expansion_pass_and_write_the_same_graphs(tmp_path, name):
    shutil.copytree(RULES, tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    result = graft("test", "--strict", name, "--graphs", "written", cwd=tmp_path, status=None)
    assert result.returncode == 0, result.stdout + result.stderr
    expanded = graft("check", "--expand", name, cwd=tmp_path).stdout
    assert "...)" not in expanded
    (tmp_path / name).write_text(expanded)
    graft("test", name, "--graphs", "expanded", cwd=tmp_path)
    written, again = (
        {path.name: path.read_text() for path in (tmp_path / side).iterdir()} for side in ("written", "expanded")
    )
    assert written and written == again
    assert graft("check", "--expand", name, cwd=tmp_path).stdout == expanded


def failure(folder, text):
    (folder / "a.rules").write_text(text)
    return graft("test", "a.rules", cwd=folder, status=1).stdout.splitlines()


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        ("Neg(x)", "Abs(x)"),
        ("Neg(x)", "Neg(y)"),
        ("Mul(x, y)", "Mul(y, x)"),
        ("LeakyRelu(x)", "LeakyRelu(x, alpha = 0.5)"),
        ("Mul(x, 0.0)", "Mul(x, -0.0)"),
        ("Mul(x, 1.0)", "Mul(x, [1.0])"),
        ("Neg(x)", 'Neg(x) with (device = "/cpu:0")'),
        ("Qr(x)", "Qr(x).r"),
        ("AddN([x, y])", "AddN([x, y, y])"),
        ("(x, y)", "x"),
        ("PartitionedCall([x, y], Tout = [float], f = `f`)", "PartitionedCall([x, y], Tout = [float], f = `g`)"),
    ],
)
def test_a_difference_fails_and_is_shown_in_rule_syntax(tmp_path, actual, expected):
    declared = "input x: float input y: float fn f(a: float, b: float) = Sub(a, b) fn g(a: float, b: float) = Sub(b, a)"
    lines = [line[12:] for line in failure(tmp_path, f"test T {{ {declared}\n{actual} => {expected} }}")[1:-1]]
    assert [line for line in lines if not line.startswith("fn ")] == [expected, actual]


def test_a_failure_says_what_fired_and_what_declined(tmp_path):
    text = """rule Cancel { Neg(Neg(x)) => x }
rule Drop { Floor(LeakyRelu(x)) => x }
test T {
  input x: float[2]
  let leaky = LeakyRelu(Neg(Neg(x)), alpha = 0.5)
  Sub(Floor(leaky), leaky) => x
}"""
    *shown, declined, summary = failure(tmp_path, text)
    assert shown == [
        "a.rules:3:6: FAILED T: the result differs",
        "  expected: x",
        "  actual:   let t1 = LeakyRelu(x, alpha = 0.5)",
        "            Sub(Floor(t1), t1)",
        "  fired:    Cancel",
    ]
    assert declined.startswith("  declined: Drop (line 2, column 19): ") and "alpha" in declined
    assert summary == "a.rules: 0 tests passed, 1 failed"


def test_a_failure_quotes_the_guard_that_declined(tmp_path):
    text = "rule R { Neg(x) where rank(x) == 1 && shape(x)[0]\n  > 2 => x } test T { input x: float[?] Neg(x) => x }"
    assert failure(tmp_path, text)[-2].endswith("): 'shape(x)[0] > 2' is false or unknown")


def test_a_failure_says_when_the_difference_is_not_shown(tmp_path):
    text = "rule R { n @ Placeholder() => n with (shape = [1]) } test T { input x: float[?] Neg(x) => unchanged }"
    assert "they differ in an input's attrs" in failure(tmp_path, text)[3]


def test_unchanged_fails_if_a_rule_changes_the_graph(tmp_path):
    lines = failure(tmp_path, "rule R { Neg(x) => x } test T { input x: float Neg(x) => unchanged }")
    assert lines[0].endswith("FAILED T: the graph changed")


def test_rules_that_cycle_fail_the_test(tmp_path):
    lines = failure(
        tmp_path, "rule Ping { Neg(x) => Abs(x) } rule Pong { Abs(x) => Neg(x) } test T { input x: float Neg(x) => x }"
    )
    assert "Ping" in lines[0] and "Pong" in lines[0]


def test_a_missing_extern_fails_the_test(tmp_path):
    text = "extern fn odd(x: tensor) -> bool rule R { Neg(x) where odd(x) => x } test T { input x: float Neg(x) => x }"
    assert "odd" in "".join(failure(tmp_path, text))


def test_a_rule_that_no_test_fires_is_named(tmp_path):
    (tmp_path / "a.rules").write_text("rule R { Neg(Neg(x)) => x }")
    assert graft("test", "a.rules", cwd=tmp_path).stdout == "a.rules: 0 tests passed\n  no test fires R\n"
    graft("test", "--strict", "a.rules", cwd=tmp_path, status=1)


def test_a_backquoted_name_matches_a_node_whose_op_is_a_library_function(tmp_path):
    (tmp_path / "a.rules").write_text("rule Inline { Abs(`negate`(x)) => Abs(x) }")
    (tmp_path / "in.pbtxt").write_text("""
      node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
      node { name: "call" op: "negate" input: "x" }
      node { name: "out" op: "Abs" input: "call" attr { key: "T" value { type: DT_FLOAT } } }
      library { function {
        signature { name: "negate" input_arg { name: "a" type: DT_FLOAT } output_arg { name: "b" type: DT_FLOAT } }
        node_def { name: "n" op: "Neg" input: "a" attr { key: "T" value { type: DT_FLOAT } } }
        ret { key: "b" value: "n:y:0" }
      } }""")
    summary = graft(
        "optimize", "in.pbtxt", "-o", "out.pbtxt", "--rules", "a.rules", "--passes", "a", cwd=tmp_path
    ).stderr
    assert "1  Inline" in summary
