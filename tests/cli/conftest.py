import pytest

GRAPH = """\
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "first" op: "Sin" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
node { name: "second" op: "Sin" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
node { name: "third" op: "Sin" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
node { name: "angle" op: "Atan2" input: ["first", "second"] attr { key: "T" value { type: DT_FLOAT } } }
node { name: "result" op: "Atan2" input: ["angle", "third"] attr { key: "T" value { type: DT_FLOAT } } }
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current folder, which holds in.pbtxt: three duplicates, and two nodes that use them."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.pbtxt").write_text(GRAPH)
    return tmp_path
