from tests.binary import ROOT
from tools import document_rules


def test_the_page_of_rules_is_current():
    assert (ROOT / "docs/rules.md").read_text() == document_rules.page(), "run python3 tools/document_rules.py"
