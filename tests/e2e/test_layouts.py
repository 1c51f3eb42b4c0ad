"""The table of offsets agrees with the headers of real interpreters."""

import runpy
from pathlib import Path

import pytest

from harness import CHECKOUT, unavailable

rows = runpy.run_path(str(CHECKOUT / "tests" / "layout" / "rows.py"))
TABLE = rows["parse_rows"]((CHECKOUT / "recorder/python/linux/layout_rows.c").read_text())


def row_for(printed):
    version, is_free_threaded = rows["order"](printed)
    series = [
        row
        for row in TABLE
        if (rows["order"](row)[0] >> 16, rows["order"](row)[1]) == (version >> 16, is_free_threaded)
    ]
    return next((row for row in series if rows["order"](row)[0] >= version), series[-1])


@pytest.mark.pythons("all")
def test_the_row_is_what_the_headers_say(workspace, python):
    script = "import sysconfig; print(sysconfig.get_path('include'), end='')"
    include = Path(workspace.run(python, "-c", script).stdout)
    if not (include / "Python.h").exists():
        unavailable("python3-dev")
    (printed,) = rows["parse_rows"](rows["print_row"](include))
    row = row_for(printed)

    # A release may move what it publishes about the interpreter, and rec follows.
    free = {"version", "runtime_size"} | {
        name for name in row if name.startswith("interpreter_") and f"published.{name}" in row
    }
    assert {name: value for name, value in printed.items() if name not in free} == {
        name: value for name, value in row.items() if name not in free
    }
    assert len(printed) > 30
