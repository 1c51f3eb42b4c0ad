"""Compiled Cython shows the names and lines of its source, and each function once."""

import re
import shutil

import pytest

from harness import WORKLOADS, Workspace, require_tool

SOURCE = WORKLOADS / "shapes.pyx"
DRIVER = """
import shapes, time
class Owner: grid = shapes.Grid()
grid, N = shapes.Grid(), 1000000
for call in (lambda: shapes.typed(N), lambda: shapes.untyped(10000), lambda: shapes.both(2, N),
             lambda: list(shapes.numbers(N)), lambda: shapes.outer(N), lambda: Owner.grid,
             lambda: grid[N], lambda: grid.total_area):
    end = time.process_time() + 0.15
    while time.process_time() < end: call()
"""
CHAINS = [
    ("typed", "inner"),
    ("untyped",),
    ("both", "both", "both", "inner"),
    ("numbers", "inner"),
    ("outer", "outer.nested", "inner"),
    ("Grid.__get__", "inner"),
    ("Grid.__getitem__", "inner"),
    ("Grid.total_area.__get__", "inner"),
]


def line_of(name):
    word = "total_area" if "total_area" in name else name.split(".")[-1]
    lines = SOURCE.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {word}"))


def record_build(stage, *flags, driver=DRIVER):
    workspace = Workspace(stage)
    cython = require_tool("cython")
    shutil.copy(SOURCE, workspace.path)
    workspace.run(cython, SOURCE.name)
    [include] = cython.parents[1].glob("include/python3*")
    workspace.compile_library(workspace / "shapes.c", f"-I{include}", *flags, output="shapes.so")
    return workspace.record(cython.with_name("python"), "-c", driver)


@pytest.fixture(scope="module", params=["-O0", pytest.param("-O2", marks=pytest.mark.slow)])
def recording(request, stage):
    return record_build(stage, request.param)


def chains(recording):
    """The set of each stack's Cython frames, as (name, place)."""
    stacks = recording.convert("folded").decode().splitlines()
    return {tuple(re.findall(r";shapes\.([\w.]+) \((\S+)\)", stack)) for stack in stacks}


def test_names_and_lines(recording):
    assert b"__pyx" not in recording.convert("folded").lower()
    found = chains(recording)
    for chain in CHAINS:
        assert tuple((name, f"shapes.pyx:{line_of(name)}") for name in chain) in found
    for chain in found:
        names = [name for name, _ in chain]
        assert names.count("both") <= 3
        assert all(names.count(name) == 1 for name in names if name != "both")


@pytest.mark.slow
@pytest.mark.parametrize("level", ["-O0", "-O1"])
def test_a_helper_between_two_layers_does_not_double_the_function(stage, level):
    """Making a closure leads from the slot of its class through a helper to the next layer."""
    driver = "import shapes\nfor _ in range(8_000_000): shapes.outer(1)"
    stacks = record_build(stage, level, driver=driver).convert("folded", "--no-lines").decode()
    assert {stack.count("<closure>.__new__") for stack in stacks.splitlines()} == {0, 1}


def test_each_is_one_function_of_the_index(recording):
    names = [name for (name,) in recording.query("SELECT name FROM functions")]
    # Helpers keep their names, and those that set up a type have its symbol in theirs.
    assert not [name for name in names if "6shapes" in name and not name.startswith("__Pyx_")]
    assert names.count("shapes.untyped") == names.count("shapes.Grid.__get__") == 1
    calls = recording.query(
        "SELECT caller FROM call_times WHERE caller = callee AND caller LIKE 'shapes.%'"
    )
    assert calls == [("shapes.both",)]


def test_source_text(recording):
    texts = recording.query(
        "SELECT line, text FROM source_lines JOIN source_files ON id = file_id"
        " WHERE file LIKE '%.pyx'"
    )
    lines = SOURCE.read_text().splitlines()
    assert all(lines[number - 1] == text for number, text in texts)
    assert {line_of(name) for chain in CHAINS for name in chain} <= set(dict(texts))
    assert 3 not in dict(texts)


@pytest.mark.slow
@pytest.mark.parametrize("debug_info", ["-g", "-g0"])
def test_names_without_the_generated_file(stage, debug_info):
    recording = record_build(stage, "-O1", "-fno-inline", debug_info)
    (recording.workspace / "shapes.c").unlink()
    found = {tuple(name for name, _ in chain) for chain in chains(recording)}
    assert set(CHAINS) - found <= {("numbers", "inner"), ("outer", "outer.nested", "inner")}
    assert ("generator", "inner") in found
    assert b".pyx" not in recording.convert("folded")
