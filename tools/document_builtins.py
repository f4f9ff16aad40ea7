"""Writes docs/builtins.md from schema/builtins.inc. Run it after changing a built-in function."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).absolute().parent.parent

HEAD = """# Built-in functions

These are what the guards and replacements of the [rule language](language.md) can call. `T` stands for any one type,
`number` for an int or a float, and `any` for a type that is known only while matching. A result that cannot be told is
unknown, and the rule then does not fire. `python3 tools/document_builtins.py` writes this page.

| Function | Result |
|---|---|
"""


def page() -> str:
    source = (ROOT / "schema/builtins.inc").read_text()
    entries = [
        ast.literal_eval(f"({fields})") for fields in re.findall(r'(?ms)^GRAFT_BUILTIN\(\w+,\s*(.*?")\)$', source)
    ]
    callable_by_name = [entry for entry in entries if entry[0].isidentifier() and entry[0] != "in"]
    return HEAD + "".join(f"| `{name}{signature}` | {text} |\n" for name, signature, text in callable_by_name)


if __name__ == "__main__":
    (ROOT / "docs/builtins.md").write_text(page())
