"""A headless Neovim, set up as docs/editors.md says. Its own LSP client talks to `graft lsp`."""

import os
import re
import sys
from pathlib import Path

import pynvim
from lsprotocol import converters, types

from tests.binary import ROOT, SANITIZER, built

# In a test's text, where the cursor is.
CURSOR = "‸"
PATIENCE_MS = 30_000
CONVERTER = converters.get_converter()


class Neovim:
    def __init__(self, home):
        (setup,) = re.findall(r"(?ms)^```lua\n(.*?)^```$", (ROOT / "docs/editors.md").read_text())
        (home / "init.lua").write_text(setup.replace("/path/to/graft", str(ROOT)))
        environment = {"HOME": home, "PATH": f"{built('graft').parent}:{os.defpath}", **SANITIZER}
        command = ["env", "-i", *(f"{name}={value}" for name, value in environment.items())]
        command += [f"{sys.prefix}/bin/nvim", "--embed", "--headless", "-n", "-i", "NONE", "-u", f"{home}/init.lua"]
        self.nvim = pynvim.attach("child", argv=command)
        self.lua = self.nvim.exec_lua
        # Notes the version of each file's latest diagnostics.
        self.lua("""
            diagnosed = {}
            local method = 'textDocument/publishDiagnostics'
            local show = vim.lsp.handlers[method]
            vim.lsp.handlers[method] = function(error, result, context)
              diagnosed[result.uri] = result
              return show(error, result, context)
            end
            vim.lsp.config('graft', { flags = { debounce_text_changes = 0 } })
        """)

    def wait(self, condition):
        assert self.lua(f"return (vim.wait({PATIENCE_MS}, function() return {condition} end, 1))"), condition

    def edit(self, path: Path, text=None):
        """Shows the file. If there is a text, types it in place of the file's, and does not save it."""
        self.lua("vim.cmd.buffer(vim.fn.bufadd(...))", str(path))
        self.wait("#vim.lsp.get_clients({ bufnr = 0 }) == 1")
        if text is None:
            return
        lines = text.split("\n")
        self.nvim.current.buffer[:] = [line.replace(CURSOR, "") for line in lines]
        for number, line in enumerate(lines, 1):
            if CURSOR in line:
                self.nvim.options["virtualedit"] = "onemore"
                self.nvim.current.window.cursor = (number, len(line[: line.index(CURSOR)].encode()))

    def request(self, method, params=None):
        """The result at the cursor, once lsprotocol has found that it follows the specification."""
        response = self.lua(
            f"""
            local method, params = ...
            local client = vim.lsp.get_clients({{ bufnr = 0 }})[1]
            if params == vim.NIL then params = vim.lsp.util.make_position_params(0, client.offset_encoding) end
            return client:request_sync(method, params, {PATIENCE_MS}, 0)
            """,
            method,
            params,
        )
        assert "err" not in response
        result = dict(response).get("result")
        CONVERTER.structure({"jsonrpc": "2.0", "id": 0, "result": result}, types.METHOD_TO_TYPES[method][1])
        return result

    def diagnostics(self):
        """Those of the buffer's present text: the marked text and the message of each."""
        latest = "diagnosed[vim.uri_from_bufnr(0)]"
        self.wait(f"{latest} and {latest}.version == vim.lsp.util.buf_versions[vim.api.nvim_get_current_buf()]")
        CONVERTER.structure(self.lua(f"return {latest}"), types.PublishDiagnosticsParams)
        text = self.nvim.current.buffer.api.get_text
        return [
            ("\n".join(text(each["lnum"], each["col"], each["end_lnum"], each["end_col"], {})), each["message"])
            for each in self.lua("return vim.diagnostic.get(0)")
        ]

    def go_to_definition(self):
        """Jumps, and returns the file's name and its line, with the cursor marked."""
        location = self.request("textDocument/definition")
        if location is None:
            return None
        self.lua("vim.lsp.util.show_document(..., 'utf-16', { focus = true })", location)
        line, column = self.nvim.current.line.encode(), self.nvim.current.window.cursor[1]
        return Path(self.nvim.current.buffer.name).name, line[:column].decode() + CURSOR + line[column:].decode()
