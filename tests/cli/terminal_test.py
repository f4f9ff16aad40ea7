"""Progress, and the warnings of loaded rules."""

import os
import pty
import subprocess

import pytest

from tests.binary import built, graft


@pytest.mark.parametrize("command", [["optimize", "-o", "out.pb"], ["explain", "--rule", "DropCast"], ["inspect"]])
def test_progress_shows_on_a_terminal_while_work_lasts_and_is_erased(folder, command):
    screen, terminal = pty.openpty()
    arguments = [built("graft"), *command, "/dev/stdin"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        arguments, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=terminal, env=environment
    ) as process:
        shown = b""
        # The input is held back until then, so nothing here depends on speed.
        while b"s] reading /dev/stdin" not in shown:
            shown += os.read(screen, 4096)
        process.communicate((folder / "in.pbtxt").read_bytes())
    assert process.returncode == 0
    os.write(terminal, b"END")
    while not shown.endswith(b"END"):
        shown += os.read(screen, 4096)
    assert shown.rpartition(b"\r\x1b[K")[2].count(b" s] ") == 0


def test_optimize_shows_the_warnings_that_check_does(folder):
    (folder / "my.rules").write_text("rule R { Atan2(x, unused) => x }\n")
    warning = graft("check", "my.rules").stderr.rpartition("my.rules: ")[0]
    assert "my.rules:1:19: warning:" in warning
    assert graft("optimize", "in.pbtxt", "-o", "out.pb", "--rules", "my.rules").stderr.startswith(warning)
