"""The sources need nothing that only glibc declares. The suite `musl` links and runs them."""

import json
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import CHECKOUT, require_tool
from harness.places import BIN

PRODUCT = ("convert", "formats", "recorder", "symbolizer")
# After musl's own headers, for the kernel's and the libraries'.
OTHER_HEADERS = ("-idirafter", "/usr/include", "-idirafter", "/usr/include/x86_64-linux-gnu")


def test_every_source_compiles_with_musls_headers(workspace):
    compiler = require_tool("musl-gcc")

    def complaints(entry):
        _, *options = shlex.split(entry["command"])
        check = (compiler, *options, *OTHER_HEADERS, "-fsyntax-only", "-Werror")
        result = workspace.run(*check, cwd=entry["directory"], status=None)
        return result.stderr if result.returncode else ""

    entries = [
        entry
        for entry in json.loads((BIN.parent / "compile_commands.json").read_text())
        if any(Path(entry["file"]).is_relative_to(CHECKOUT / folder) for folder in PRODUCT)
    ]
    assert len(entries) > 100
    with ThreadPoolExecutor(2) as pool:
        text = "".join(pool.map(complaints, entries))
    assert not text, text
