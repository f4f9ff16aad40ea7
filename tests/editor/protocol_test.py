"""The language server, with clients that are odd or at fault."""

import json
import random

import pytest

from tests.binary import ROOT, built
from tests.editor.wire import Wire, at, frame, notification

URI = "file:///nowhere/a.rules"
DOCUMENT = {"textDocument": {"uri": URI}}


@pytest.fixture
def server():
    server = Wire(built("graft"), "--stdio")
    server.request("initialize", {"capabilities": {}})
    yield server
    assert server.request("shutdown")["result"] is None
    server.send(notification("exit", None))
    assert server.process.wait(60) == 0
    server.close()


def test_the_life_cycle_is_enforced():
    server = Wire(built("graft"))
    assert server.request("textDocument/hover", at(URI, 0, 0))["error"]["code"] == -32002
    assert server.request("initialize", {})["result"]["capabilities"]["hoverProvider"]
    assert server.request("initialize", {})["error"]["code"] == -32600
    server.request("shutdown")
    assert server.request("textDocument/hover", at(URI, 0, 0))["error"]["code"] == -32600
    assert server.close() == 0


@pytest.mark.parametrize("last", [b"", notification("exit", None), b"Content-Length: 99\r\n\r\n{", b"Content-Le"])
def test_leaving_without_a_shutdown_fails(last):
    server = Wire(built("graft"))
    server.send(last)
    assert server.close() == 1


MALFORMED = {
    "not_json": (frame(b"{nope"), -32700),
    "empty": (frame(b""), -32700),
    "not_utf8": (frame(b'{"id": 1, "method": "\xff"}'), -32700),
    "no_length": (b"Content-Type: text\r\n\r\n{}", -32700),
    "negative_length": (b"Content-Length: -1\r\n\r\n", -32700),
    "huge_length": (b"Content-Length: " + b"9" * 30 + b"\r\n\r\n", -32700),
    "short_length": (b'Content-Length: 3\r\n\r\n{"id": 1}', -32700),
    "batch": (frame(b"[]"), -32600),
    "deep": (frame(b'{"method": "x", "id": ' + b"[" * 100_000 + b"]" * 100_000 + b"}"), -32600),
    "no_method": (frame(b'{"id": 1}'), -32600),
    "unknown_method": (frame(b'{"id": 1, "method": "textDocument/rename"}'), -32601),
    "no_params": (frame(b'{"id": 1, "method": "textDocument/hover"}'), -32602),
    "wrong_type": (
        frame(json.dumps({"id": 1, "method": "textDocument/hover", "params": at(URI, "0", 0)}).encode()),
        -32602,
    ),
    "not_open": (
        frame(json.dumps({"id": 1, "method": "textDocument/hover", "params": at("x:", 0, 0)}).encode()),
        -32602,
    ),
}


@pytest.mark.parametrize("kind", MALFORMED)
def test_a_malformed_message_gets_an_error_and_the_server_goes_on(server, kind):
    message, code = MALFORMED[kind]
    server.open(URI, "ops A = Neg")
    server.send(message)
    assert server.receive()["error"]["code"] == code
    assert server.request("textDocument/hover", at(URI, 0, 9))["result"]["contents"]["value"].startswith("Neg(x: T)")


def test_headers_may_come_in_pieces_and_in_any_case(server):
    body = b'{"id": 7, "method": "nothing"}'
    for byte in b"content-length: %d\r\nContent-Type: application/vscode-jsonrpc\r\n\r\n%s" % (len(body), body):
        server.send(bytes([byte]))
    assert server.receive()["id"] == 7


@pytest.mark.parametrize(
    "lost",
    [
        frame(b'{"method": "textDocument/didChange", "params": "\\ud800"}'),
        notification("textDocument/didChange", DOCUMENT),
    ],
)
def test_stale_text_is_never_formatted_over_the_users(server, lost):
    server.open(URI, "ops  A = Neg")
    server.send(lost)
    assert "may have been lost" in server.request("textDocument/formatting", DOCUMENT)["error"]["message"]
    server.send(server.change(URI, "ops  B = Neg"))
    assert server.request("textDocument/formatting", DOCUMENT)["result"][0]["newText"] == "ops B = Neg\n"


def test_a_burst_of_edits_is_checked_once(server):
    server.open(URI, "")
    server.send(b"".join(server.change(URI, "ops A = Negative"[:length]) for length in range(1, 12)))
    assert server.receive()["params"] == {"uri": URI, "version": 11, "diagnostics": []}


def test_a_byte_order_mark_that_is_sent_is_counted(server):
    (diagnostic,) = server.open(URI, "\ufeffops A = Nope\rops B = Neg")["diagnostics"]
    assert diagnostic["range"] == {"start": {"line": 0, "character": 9}, "end": {"line": 0, "character": 13}}
    assert server.request("textDocument/hover", at(URI, 1, 8))["result"]["range"]["start"] == {
        "line": 1,
        "character": 8,
    }


@pytest.mark.parametrize("prefix", ["file://", "file:", "file://localhost"])
def test_uris_are_read_however_they_are_escaped(server, tmp_path, prefix):
    (tmp_path / "a+é b").mkdir()
    (tmp_path / "a+é b/n%41.rules").write_text("ops A = Neg")
    uri = f"{prefix}{tmp_path}/a%2b%c3%A9%20b/main.rules"
    assert server.open(uri, 'import "n%41.rules"\nops B = A')["diagnostics"] == []
    assert (
        server.request("textDocument/definition", at(uri, 1, 8))["result"]["uri"]
        == (tmp_path / "a+é b/n%41.rules").as_uri()
    )


def test_a_buffer_with_no_file_works(server):
    assert server.open("untitled:Untitled-1", "rule R { Neg(x) => x }")["diagnostics"] == []
    assert (
        server.request("textDocument/definition", at("untitled:Untitled-1", 0, 19))["result"]["uri"]
        == "untitled:Untitled-1"
    )


def test_a_change_on_disk_is_seen_and_closing_clears(server, tmp_path):
    uri = (tmp_path / "main.rules").as_uri()
    assert len(server.open(uri, 'import "other.rules"\nops B = Nope')["diagnostics"]) == 2
    (tmp_path / "other.rules").write_text("")
    server.send(notification("workspace/didChangeWatchedFiles", {"changes": []}))
    assert len(server.receive()["params"]["diagnostics"]) == 1
    server.send(notification("textDocument/didClose", {"textDocument": {"uri": uri}}))
    assert server.receive()["params"] == {"uri": uri, "diagnostics": []}


def test_the_ops_flag_describes_custom_ops(tmp_path):
    (tmp_path / "ops.pbtxt").write_text('op { name: "Mine" }')
    server = Wire(built("graft"), "--ops", str(tmp_path / "ops.pbtxt"))
    server.request("initialize", {})
    assert server.open(URI, "ops A = Mine")["diagnostics"] == []
    server.close()


def test_any_place_in_any_half_typed_text_is_answered(server):
    source = random.Random(1)
    blocks = [block for path in sorted(ROOT.glob("rules/*.rules")) for block in path.read_text().split("\n\n")]
    server.open(URI, "")
    answered = set()
    for _ in range(600):
        text = source.choice(blocks)
        cut = source.randrange(len(text))
        typed = text[:cut] + source.choice(["", "", ".", "(", ")", "]", '"', "`", "😀", " with ("])
        server.send(server.change(URI, typed + source.choice(["", text[cut + source.randrange(20) :]])))
        line, character = typed.count("\n"), len(typed.rpartition("\n")[2])
        if source.random() < 0.1:
            line, character = (source.choice([-1, 0, 1, 99, 2**31 - 1, 2**40]) for _ in range(2))
        for method in ("completion", "hover", "definition", "signatureHelp"):
            if server.request(f"textDocument/{method}", at(URI, line, character))["result"]:
                answered.add(method)
    assert len(answered) == 4
