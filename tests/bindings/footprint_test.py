"""What the packages load and what they allocate. A sanitizer adds libraries and replaces the allocator."""

import ctypes
import gc
import re

import graft
import pytest

from tests.bindings.installed import SITE, run

SYSTEM = re.compile(
    r"(/usr)?/lib(64|/x86_64-linux-gnu)/(ld-linux-x86-64|libc|libdl|libgcc_s|libm|libpthread|librt)\.so"
)
GRAPH = b"""
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "first" op: "Sin" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
node { name: "second" op: "Sin" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
node { name: "sum" op: "AddV2" input: ["first", "second"] attr { key: "T" value { type: DT_FLOAT } } }
"""


def test_nothing_is_loaded_but_the_package_and_the_c_library(archive):
    for home in (archive, SITE / "graft/native"):
        binaries = [home / "bin/graft", *home.glob("lib/*.so")]
        assert len(binaries) == 4
        for binary in binaries:
            listing = run("ldd", binary, LD_DEBUG="libs")
            for path in re.findall(r"=> (.*) \(0x", listing.stdout):
                assert path.startswith(str(home)) or SYSTEM.match(path)
            assert "not found" not in listing.stdout and "/environments/" not in listing.stderr


def test_a_thousand_calls_leak_nothing(tmp_path):
    class Usage(ctypes.Structure):
        _fields_ = [("before", ctypes.c_size_t * 7), ("allocated", ctypes.c_size_t), ("after", ctypes.c_size_t * 2)]

    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Usage
    rules = tmp_path / "edited.rules"

    def allocated_after(calls):
        for call in range(calls):
            rules.write_text(f"rule SinToCos {{ Sin(x) => Cos(x) }} // {call // 2}")
            graft.optimize(GRAPH, rules=rules, on_report=str)
            with pytest.raises(graft.Error):
                graft.optimize(GRAPH, fetch="absent")
        gc.collect()
        return mallinfo().allocated

    before = allocated_after(100)
    # No allocation is smaller than 32 bytes, so even one for each call would show.
    assert allocated_after(1000) - before < 1000 * 16
