"""Pins the message, line and column of all that `graft check` says of each case in the .cases files."""

import re

import pytest

from tests.binary import ROOT, graft


def cases(name):
    found = []
    for block in (ROOT / "tests/language" / name).read_text().split("\n== ")[1:]:
        title, *lines = block.partition("\n\n")[0].splitlines()
        text = "".join(f"{line}\n" for line in lines if not line.startswith("-- "))
        found.append(pytest.param(text, [line[3:] for line in lines if line.startswith("-- ")], id=title))
    assert found
    return found


def said(folder, text, status, *flags):
    (folder / "wrong.rules").write_text(text)
    stderr = graft("check", "wrong.rules", *flags, cwd=folder, status=status).stderr
    return re.findall(r"(?m)^(?:wrong\.rules:(?=\d)|  (?=note: ))(.*)$", stderr)


@pytest.mark.parametrize(("text", "expected"), cases("errors.cases"))
def test_error(tmp_path, text, expected):
    assert said(tmp_path, text, 1) == expected


@pytest.mark.parametrize(("text", "expected"), cases("warnings.cases"))
def test_warning(tmp_path, text, expected):
    assert said(tmp_path, text, 0) == expected
    said(tmp_path, text, 1 if expected else 0, "--strict")


def test_the_caret_lines_up_under_tabs_and_wide_characters(tmp_path):
    (tmp_path / "a.rules").write_text('rule R {\n\tNeg(x) where name(x) == "é" => Abz(x)\n}')
    assert graft("check", "a.rules", cwd=tmp_path, status=1).stderr == (
        "a.rules:2:33: error: unknown op 'Abz'; did you mean 'Abs'?\n"
        '  \tNeg(x) where name(x) == "é" => Abz(x)\n'
        "  \t                               ^~~\n"
    )


def test_every_file_is_checked_even_after_a_bad_one(tmp_path):
    (tmp_path / "good.rules").write_text("rule R { Neg(Neg(x)) => x }")
    assert graft("check", "absent.rules", ".", "good.rules", cwd=tmp_path, status=1).stderr.splitlines() == [
        "absent.rules: error: cannot read the file: No such file or directory",
        ".: error: cannot read the file: Is a directory",
        "good.rules: 1 rule, 0 tests",
    ]
