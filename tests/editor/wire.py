"""Talks to `graft lsp` byte by byte, for what no client library would send, and for timing the server alone."""

import json
import subprocess
from pathlib import Path
from typing import Any


def frame(body: bytes) -> bytes:
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


def notification(method: str, params: object) -> bytes:
    return frame(json.dumps({"jsonrpc": "2.0", "method": method, "params": params}).encode())


class Wire:
    def __init__(self, graft: Path, *flags: str) -> None:
        self.process = subprocess.Popen([graft, "lsp", *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.version = 0

    def send(self, data: bytes) -> None:
        assert self.process.stdin
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def receive_bytes(self) -> bytes:
        assert self.process.stdout
        length = int(self.process.stdout.readline().removeprefix(b"Content-Length: "))
        assert self.process.stdout.readline() == b"\r\n"
        return self.process.stdout.read(length)

    def receive(self) -> Any:
        return json.loads(self.receive_bytes())

    def request(self, method: str, params: object = None) -> Any:
        """The response. Notifications that come before it are dropped."""
        self.send(frame(json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}).encode()))
        while (message := self.receive()).get("id") != method:
            pass
        return message

    def open(self, uri: str, text: str) -> Any:
        """The next diagnostics."""
        document = {"uri": uri, "languageId": "graft", "version": 0, "text": text}
        self.send(notification("textDocument/didOpen", {"textDocument": document}))
        return self.receive()["params"]

    def change(self, uri: str, text: str) -> bytes:
        """The message, to send."""
        self.version += 1
        params = {"textDocument": {"uri": uri, "version": self.version}, "contentChanges": [{"text": text}]}
        return notification("textDocument/didChange", params)

    def close(self) -> int:
        """Ends the server's input, and returns its exit status."""
        self.process.communicate(timeout=60)
        return self.process.returncode


def at(uri: str, line: int, character: int) -> dict[str, object]:
    return {"textDocument": {"uri": uri}, "position": {"line": line, "character": character}}
