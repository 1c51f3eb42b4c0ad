"""tests/structure.py catches each kind of breach."""

import sys

import pytest

from harness import CHECKOUT, WORKLOADS

CHECK = (sys.executable, CHECKOUT / "tests" / "structure.py")


@pytest.mark.parametrize(
    ("path", "line", "complaint"),
    [
        ("convert/a.c", '#include "symbolizer/system.h"', "convert/ may not include"),
        ("convert/a.c", '#include "convert/../recorder/os.h"', "convert/ may not include"),
        ("formats/base/a.h", '#include "formats/raw/chunk.h"', "formats/base/ may not include"),
        ("recorder/a.c", '#include "formats/index/index_writer.h"', "recorder/ may not include"),
        ("recorder/a.c", '#include "recorder/linux/procfs.h"', "shared code may not include"),
        ("formats/a.c", "#ifdef _WIN32", "tests for WIN32"),
        ("symbolizer/a.c", "# elif A && !defined(__linux__)", "tests for linux"),
        ("recorder/a.h", '#include "recorder/arch/x86_64.h"', "x86_64.h is not for every"),
        ("recorder/linux/a.c", "return registers->orig_rax;", "orig_rax is not for every"),
        ("recorder/linux/a.c", "case SYS_poll:", "SYS_poll is not for every"),
        ("recorder/unwind/a.c", "known |= 1U << REGISTER_PC;", "REGISTER_PC is not for every"),
        ("scripts/a.sh", "", "scripts does not belong in the root"),
        ("NOTES.md", "", "NOTES.md does not belong in the root"),
    ],
)
def test_breach_in_a_file(workspace, path, line, complaint):
    (workspace / path).parent.mkdir(parents=True, exist_ok=True)
    (workspace / path).write_text(line)
    assert complaint in workspace.run(*CHECK, path, status=1).stdout


@pytest.mark.parametrize(
    ("includes", "complaint"),
    [
        ({"a.c": "b.h", "b.c": "c.h", "c.c": "a.h"}, "recorder/b.c includes recorder/c.c"),
        ({"x/a.c": "y/b.h", "y/c.h": "x/d.h"}, "recorder/x/ includes recorder/y/"),
    ],
)
def test_circle(workspace, includes, complaint):
    paths = [workspace / "recorder" / name for name in includes]
    for path, header in zip(paths, includes.values(), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'#include "recorder/{header}"')
    first = f"recorder/{next(iter(includes))}"
    assert complaint in workspace.run(*CHECK, first, status=1).stdout
    paths[-1].write_text("")
    workspace.run(*CHECK, first)


def test_rec_that_links_sqlite(workspace):
    (workspace / "build/bin").mkdir(parents=True)
    for command in ("rec", "symb"):
        flags = ("-Wl,--no-as-needed", "-lsqlite3")
        workspace.compile_library(WORKLOADS / "native.c", *flags, output=f"build/bin/{command}")
    result = workspace.run(*CHECK, "CMakeLists.txt", status=1)
    assert result.stdout == "build/bin/rec: may not link libsqlite3\n"
