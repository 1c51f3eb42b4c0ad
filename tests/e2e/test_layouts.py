"""The table of offsets agrees with the headers of real interpreters."""

import runpy
from pathlib import Path

import pytest

from harness import CHECKOUT, unavailable

rows = runpy.run_path(str(CHECKOUT / "tests" / "layout" / "rows.py"))


def row_for(printed, system):
    table = rows["parse_rows"]((CHECKOUT / f"recorder/python/{system}/layout_rows.c").read_text())
    version, is_free_threaded = rows["order"](printed)
    series = [
        row
        for row in table
        if (rows["order"](row)[0] >> 16, rows["order"](row)[1]) == (version >> 16, is_free_threaded)
    ]
    return next((row for row in series if rows["order"](row)[0] >= version), series[-1])


def assert_row_agrees(text, system):
    (printed,) = rows["parse_rows"](text)
    row = row_for(printed, system)

    # A release may move what it publishes about the interpreter, and rec follows.
    free = {"version", "runtime_size"} | {
        name for name in row if name.startswith("interpreter_") and f"published.{name}" in row
    }
    assert {name: value for name, value in printed.items() if name not in free} == {
        name: value for name, value in row.items() if name not in free
    }
    assert len(printed) > 30


@pytest.mark.pythons("all")
def test_the_row_is_what_the_headers_say(workspace, python):
    script = "import sysconfig; print(sysconfig.get_path('include'), end='')"
    include = Path(workspace.run(python, "-c", script).stdout)
    if not (include / "Python.h").exists():
        unavailable("python3-dev")
    assert_row_agrees(rows["print_row"](include), "linux")


@pytest.mark.slow
def test_the_free_threaded_row_that_has_no_build_to_test(find_python):
    include = find_python("3.15").prefix / "include" / "python3.15"
    assert_row_agrees(rows["print_row"](include, "cc -DPy_GIL_DISABLED"), "linux")
