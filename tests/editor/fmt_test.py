"""`graft fmt`: its layout, what it keeps, and how it treats files."""

import random
import re
import subprocess

import pytest

from tests.binary import ROOT, built, graft
from tests.editor.random_syntax import TOKEN, random_file, respace
from tests.engine import random_rules

LAYOUTS = re.findall(r"(?ms)^== (\w+)\n(.*?)^--\n(.*?\n)(?=\n==|\Z)", (ROOT / "tests/editor/layouts.cases").read_text())
MESSY = b"// caf\xe9 \nrule R{Neg(x)=>x}"
TIDY = b"// caf\xe9\nrule R {\n  Neg(x) => x\n}\n"


def formatted(folder, texts):
    """Formats the texts, and checks that a second run would change nothing."""
    paths = [folder / f"{number}.rules" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    graft("fmt", *paths)
    graft("fmt", "--check", *paths)
    return [path.read_text() for path in paths]


def tokens(text):
    """With comments, and without the commas that may go."""
    found = [token.rstrip() for token in TOKEN.findall(text)]
    return [token for token, after in zip(found, [*found[1:], ""], strict=True) if token != "," or after not in ")]"]


@pytest.mark.parametrize(("name", "before", "after"), LAYOUTS, ids=[case[0] for case in LAYOUTS])
def test_layout(tmp_path, name, before, after):
    assert formatted(tmp_path, [before]) == [after], name


@pytest.mark.parametrize("folder", ["examples", "gpu_layout", "rules", "tests"])
def test_the_repositorys_files_are_formatted(folder):
    graft("fmt", "--check", *(ROOT / folder).rglob("*.rules"))


def test_the_manuals_example_is_formatted_and_valid(tmp_path):
    (text,) = re.findall(r"(?ms)^```rules\n(.*?)^```$", (ROOT / "docs/editors.md").read_text())
    assert formatted(tmp_path, [text]) == [text]
    graft("check", "--strict", tmp_path / "0.rules")


def test_every_token_and_comment_is_kept(tmp_path):
    source = random.Random(1)
    texts = [respace(random_file(source), source, source.choice([0, 0.02, 0.3])) for _ in range(120)]
    for before, after in zip(texts, formatted(tmp_path, texts), strict=True):
        assert tokens(after) == tokens(before)
        assert not re.search(r" \n|\n\n\n|\t", after)


def test_the_layout_does_not_depend_on_the_old_one(tmp_path):
    source = random.Random(2)
    texts = [random_file(source) for _ in range(60)]
    assert formatted(tmp_path, [respace(text, source, 0) for text in texts]) == formatted(tmp_path, texts)


def test_generated_rules_compile_to_the_same(tmp_path):
    def expansion(text):
        (tmp_path / "a.rules").write_text(text)
        expanded = graft("check", "--expand", tmp_path / "a.rules").stdout
        assert expanded.count("rule ") >= random_rules.RULES_IN_A_SET
        return expanded

    source = random.Random(3)
    texts = [respace(random_rules.text_of(random_rules.rule_set(seed)), source, seed % 2 / 20) for seed in range(20)]
    for number, (before, after) in enumerate(zip(texts, formatted(tmp_path, texts), strict=True)):
        assert tokens(expansion(after)) == tokens(expansion(before))
        assert number % 2 or max(map(len, after.splitlines())) <= 120


def test_the_deepest_and_longest_expressions(tmp_path):
    texts = [f"rule R {{ {f'{open} x, ' * 190}x{close * 190} => x }}" for open, close in ("()", "[]", ("Neg(", ")"))]
    texts.append(f"test T {{ const c: int32 = {list(range(50_000))} c => c }}")
    for before, after in zip(texts, formatted(tmp_path, texts), strict=True):
        assert tokens(after) == tokens(before)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_line_ends_marks_and_foreign_bytes_stay(tmp_path, mark, newline):
    path = tmp_path / "a.rules"
    path.write_bytes(mark + MESSY.replace(b"\n", newline))
    graft("fmt", path)
    assert path.read_bytes() == mark + TIDY.replace(b"\n", newline)
    graft("fmt", "--check", path)


def test_files_with_no_code(tmp_path):
    assert formatted(tmp_path, ["", " \n\n", "\n // a"]) == ["", "", "// a\n"]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"rule A{Neg(x)=>x}\nrule B { Neg(x) -> x }", "bad.rules:2:17: error: expected '=>', found '->'"),
        ("ops A = Add".encode("utf-16"), "bad.rules: error: this is not UTF-8 text"),
    ],
)
def test_a_file_with_errors_is_untouched_and_the_others_are_done(tmp_path, contents, message):
    (tmp_path / "bad.rules").write_bytes(contents)
    (tmp_path / "good.rules").write_bytes(MESSY)
    said = graft("fmt", "bad.rules", "absent.rules", "good.rules", cwd=tmp_path, status=1).stderr
    assert message in said
    assert "absent.rules: error: cannot read the file: No such file" in said
    assert (tmp_path / "bad.rules").read_bytes() == contents
    assert (tmp_path / "good.rules").read_bytes() == TIDY


def test_check_names_the_line_and_writes_nothing(tmp_path):
    (tmp_path / "a.rules").write_text("ops A = Add\nops B=Sub\n")
    assert graft("fmt", "--check", "a.rules", cwd=tmp_path, status=1).stderr == "a.rules:2: not formatted\n"
    assert (tmp_path / "a.rules").read_text() == "ops A = Add\nops B=Sub\n"


def test_links_and_modes_stay_and_a_tidy_file_is_not_rewritten(tmp_path):
    path, link = tmp_path / "a.rules", tmp_path / "link.rules"
    path.write_bytes(MESSY)
    path.chmod(0o640)
    link.symlink_to(path)
    graft("fmt", link)
    written = path.stat()
    assert (link.is_symlink(), written.st_mode & 0o777, path.read_bytes()) == (True, 0o640, TIDY)
    assert graft("fmt", link).stderr == ""
    assert path.stat().st_ino == written.st_ino


@pytest.mark.parametrize(("given", "status", "printed"), [(MESSY, 0, TIDY), (TIDY, 0, TIDY), (b"rule {", 1, b"")])
def test_standard_input(given, status, printed):
    result = subprocess.run([built("graft"), "fmt", "-"], input=given, capture_output=True)
    assert (result.returncode, result.stdout) == (status, printed)
