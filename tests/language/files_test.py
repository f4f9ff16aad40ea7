"""Rule files as people save them, their imports, and the limits on their size."""

import pytest

from tests.binary import ROOT, graft

CLEAN = (ROOT / "tests/language/rules/lists.rules").read_text()
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "byte_order_mark": CLEAN.encode("utf-8-sig"),
    "tabs": CLEAN.replace("  ", "\t").encode(),
    "no_break_spaces": CLEAN.replace("  ", "\u00a0").encode(),
    "non_ascii_comments": CLEAN.replace("{\n", "{ // größe 形状 🌱\n").encode(),
    "latin_1_comments": CLEAN.replace("{\n", "{ // größe\n").encode("latin-1"),
    "no_final_newline": CLEAN.rstrip().encode(),
    "comment_at_the_very_end": (CLEAN + "// The end").encode(),
}


def check(folder, files, status, *flags):
    for name, contents in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return graft("check", next(iter(files)), *flags, cwd=folder, status=status).stderr


@pytest.mark.parametrize("form", SAVED)
def test_it_works_like_a_clean_file(tmp_path, form):
    (tmp_path / "a.rules").write_bytes(SAVED[form])
    assert graft("test", "--strict", "a.rules", cwd=tmp_path).stdout == "a.rules: 9 tests passed\n"


def test_positions_ignore_line_ends_and_the_byte_order_mark(tmp_path):
    stderr = check(tmp_path, {"a.rules": b"\xef\xbb\xbfrule A { Negg(x) => x }\r\n\r\nrule B { Neg(x) => y }\r\n"}, 1)
    assert "a.rules:1:10: error" in stderr and "a.rules:3:20: error" in stderr and "\r" not in stderr


def test_utf_16_is_named_as_the_cause(tmp_path):
    assert check(tmp_path, {"a.rules": CLEAN.encode("utf-16")}, 1).startswith("a.rules: error: this is not UTF-8 text")


def test_a_binary_file_gets_one_error(tmp_path):
    stderr = check(tmp_path, {"a.rules": b"\n;\n\x01x\x12\x00 rule R { x"}, 1)
    assert (
        stderr
        == "a.rules: error: this is not UTF-8 text, so it is not a rule file; if it is UTF-16, save it as UTF-8\n"
    )


def test_an_empty_file_is_a_pass_with_no_rules(tmp_path):
    assert check(tmp_path, {"a.rules": ""}, 0) == "a.rules: 0 rules, 0 tests\n"


def test_imports_are_relative_to_their_file_and_read_once(tmp_path):
    files = {
        "a.rules": 'import "sub/b.rules" import "sub/../sub/c.rules" rule R { Twice(Odd(x)) => x }',
        "sub/b.rules": 'import "c.rules" pattern Twice(x) = Odd(Odd(x)) rule NotImported { Neg(x) => x }',
        "sub/c.rules": "ops Odd = Neg | Sin",
    }
    assert check(tmp_path, files, 0) == "a.rules: 1 rule, 0 tests\n"


def test_an_import_cycle_is_spelled_out(tmp_path):
    files = {"a.rules": 'import "b.rules"', "b.rules": 'import "c.rules"', "c.rules": '\nimport "a.rules"'}
    assert check(tmp_path, files, 1).startswith(
        "c.rules:2:8: error: import cycle: a.rules -> b.rules -> c.rules -> a.rules"
    )


def test_an_error_in_an_import_names_that_file(tmp_path):
    files = {"a.rules": 'import "b.rules" rule R { P(P(x)) => x }', "b.rules": "pattern P(x) = Negg(x)"}
    stderr = check(tmp_path, files, 1)
    assert stderr.startswith("b.rules:1:16: error: unknown op 'Negg'") and stderr.count("error:") == 1


TEXT_OPS = (ROOT / "tests/language/rules/my_ops.pbtxt").read_text()
# op { name: "MySwish" input_arg { name: "x" type: DT_FLOAT } output_arg { name: "y" type: DT_FLOAT } }
BINARY_OPS = b"\x0a\x17\x0a\x07MySwish\x12\x05\x0a\x01x\x18\x01\x1a\x05\x0a\x01y\x18\x01"


@pytest.mark.parametrize(("name", "ops"), [("ops.pbtxt", TEXT_OPS), ("ops.pb", BINARY_OPS)])
def test_custom_ops_are_checked_like_any_other(tmp_path, name, ops):
    rule = "rule R { MySwish(x, y) => x }"
    assert "MySwish has only 1 input" in check(tmp_path, {"a.rules": f'import "{name}" {rule}', name: ops}, 1)
    assert "MySwish has only 1 input" in check(tmp_path, {"a.rules": rule}, 1, "--ops", name)
    (tmp_path / "a.rules").write_text(
        "rule R { Relu(x) => MySwish(x) } test T { input x: float Relu(x) => MySwish(x) }"
    )
    graft("test", "a.rules", "--ops", name, cwd=tmp_path)


def test_a_bad_op_list_gives_its_own_position(tmp_path):
    stderr = check(tmp_path, {"a.rules": 'import "ops.pbtxt"', "ops.pbtxt": 'op {\n  nam: "X"\n}'}, 1)
    assert "a.rules:1:8: error: 'ops.pbtxt' is not an OpList" in stderr and "note: ops.pbtxt:2:" in stderr


DEEP = 100_000
TOO_DEEP = "nested more than 200 levels deep"
DOUBLING = "pattern P0(x) = Neg(x)\n" + "".join(f"pattern P{i + 1}(x) = Sub(P{i}(x), P{i}(x))\n" for i in range(40))
PAST_A_LIMIT = {
    "ops": (f"rule R {{ {'Neg(' * DEEP}x{')' * DEEP} => x }}", TOO_DEEP),
    "parentheses": (f"rule R {{ Neg(x) where {'(' * DEEP}", TOO_DEEP),
    "lists": (f"rule R {{ Neg({'[' * DEEP}", TOO_DEEP),
    "prefixes": (f"rule R {{ Neg(x) where {'!' * DEEP}true => x }}", TOO_DEEP),
    "suffixes": (f"rule R {{ Neg(x) where x{'.y' * DEEP} => x }}", TOO_DEEP),
    "operators": (f"rule R {{ Neg(x) where {'1 + ' * DEEP}1 == 0 => x }}", TOO_DEEP),
    "names": (f"rule R {{ {'n @ ' * DEEP}Neg(x) => x }}", TOO_DEEP),
    "conditionals": (f"rule R {{ Neg(x) => {'true ? x : ' * DEEP}x }}", TOO_DEEP),
    "types": (f"extern fn f() -> {'list(' * DEEP}", TOO_DEEP),
    "pattern_chain": ("".join(f"pattern P{i}(x) = Neg(P{i + 1}(x))\n" for i in range(300)), TOO_DEEP),
    "doubling_patterns": (DOUBLING, "more than 10000 ops"),
    "lets": (
        "rule R { Neg(a0)" + "".join(f" let a{i + 1} = Abs(a{i})" for i in range(20000)) + " => a0 }",
        "more than 10000",
    ),
    "errors": ("".join(f"rule R{i} {{ Neg(x) => y }}\n" for i in range(5000)), "stopped after 1000 errors"),
    "bytes": (" " * (32 << 20) + " ", "larger than the limit of 32 MiB"),
}


@pytest.mark.parametrize("kind", PAST_A_LIMIT)
def test_past_a_limit_it_is_refused(tmp_path, kind):
    text, message = PAST_A_LIMIT[kind]
    assert message in check(tmp_path, {"a.rules": text}, 1)


def test_imports_have_a_depth_limit(tmp_path):
    assert "more than 64 deep" in check(tmp_path, {f"{i}.rules": f'import "{i + 1}.rules"' for i in range(100)}, 1)


def test_just_within_the_limits_it_works(tmp_path):
    chain = f"{'Neg(' * 190}x{')' * 190}"
    lets = "let a0 = x" + "".join(f" let a{i + 1} = Sub(a{i}, a{i})" for i in range(2000))
    text = f"rule R {{ Abs({chain}) {lets} => a2000 }} test T {{ input x: float {lets} Abs({chain}) => a2000 }}"
    (tmp_path / "a.rules").write_text(text)
    assert graft("test", "a.rules", cwd=tmp_path).stdout == "a.rules: 1 test passed\n"
