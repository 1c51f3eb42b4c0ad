"""Every CPython gives true names, lines, threads and order."""

import json
import re
import subprocess

import pytest

from harness import CHECKOUT, TOOLS, WORKLOADS, Recording, unavailable

pytestmark = pytest.mark.usefixtures("capture")

# One of each way to link frames. The others are in the slow suite.
each_design = pytest.mark.pythons("3.6", "3.10", "system", "3.12", "3.14t", "3.15")


@pytest.fixture
def language(record, python):
    return record(python, WORKLOADS / "language.py", 0.15)


def spinning(recording, *flags):
    """Returns the stacks in spin, by the function that called it."""
    found = {}
    for stack in recording.folded(*flags).under_python("spin"):
        names = stack.python_names
        found.setdefault(names[names.index("spin") - 1], []).append(stack)
    return found


@each_design
def test_the_version_is_the_interpreters_own(language, python, workspace):
    script = "import platform; print(platform.python_version(), end='')"
    expected = workspace.run(python, "-c", script).stdout + "t" * python.name.endswith("t")
    assert language.query("SELECT DISTINCT python_version FROM processes") == [(expected,)]


@each_design
def test_lines_are_the_interpreters_own(language):
    stacks = spinning(language)
    for function, line in json.loads(language.stdout).items():
        frames = [f for stack in stacks[function] for f in stack.frames if f.function == function]
        assert {frame.line for frame in frames} == {line}, function


@each_design
def test_callers_are_right_in_every_kind_of_frame(language):
    stacks = spinning(language)
    for chain in [
        ["𠜎_wide", "函数", "größe"],
        ["__init__"],
        ["resume_all", "delegator", "generator"],
        ["resume_all", "awaiter", "coroutine"],
        ["far_apart", "distant"],
    ]:
        assert {tuple(s.python_below("main")) for s in stacks[chain[-1]]} == {(*chain, "spin")}
        assert not [s for s in stacks[chain[-1]] if "[unmatched]" in s.names]
    # Before 3.10 the interpreter's own chain can end at the generator that throw() passes through.
    assert all(s.has("main", "catcher") or s.has("[unmatched]") for s in stacks["catcher"])
    assert all(s.has("fork_here", "in_child") for s in stacks["in_child"])


@each_design
def test_names_are_exact(language, python):
    functions = dict(language.query("SELECT name, file FROM functions WHERE kind = 'python'"))
    assert functions["distant"] == "dossier-é-目录-😀.py"
    assert ("Outer.Inner.method" if python.version >= (3, 11) else "method") in functions


@each_design
def test_threads_have_their_threading_names(language):
    names = {name for (name,) in language.query("SELECT name FROM threads")}
    assert {"MainThread", "a name longer than the kernel's — 名前 😀", "has a dict"} <= names
    roots = {stack.frames[0].text for stack in spinning(language, "--threads")["in_thread"]}
    assert all("name" in root and "MainThread" not in root for root in roots)


def test_short_lived_threads_have_their_names(workspace, python):
    script = """
import threading, time
for number in range(60):
    thread = threading.Thread(target=time.sleep, args=[0.02], name=f"brief-{number}")
    thread.start()
    thread.join()
"""
    recording = workspace.record(python, "-c", script)
    # On a loaded machine rec can miss a whole life.
    assert len(recording.query("SELECT name FROM threads WHERE name LIKE 'brief-%'")) >= 45


@each_design
def test_the_gil_is_held_by_python_code_alone(language):
    gil, wall = (language.folded("--mode", mode) for mode in ("gil", "wall"))
    assert gil.having("größe").total > 0.9 * wall.having("größe").total
    assert gil.having("without_gil").total < 0.5 * wall.having("without_gil").total
    ((asleep, with_gil),) = language.query(
        "SELECT sum(wall_ns), sum(wall_ns * (state & 2 > 0)) FROM samples"
        " JOIN threads ON id = thread_id WHERE name LIKE 'a name%' AND state & 1 = 0"
    )
    assert with_gil < 0.2 * asleep


@pytest.mark.pythons("3.8", "3.13")
def test_reused_addresses_lend_no_names(record, python):
    profile = record(python, WORKLOADS / "turnover.py", 0.4).folded("--mode", "wall")
    made = set()
    for stack in profile:
        for frame in stack.frames:
            if found := re.fullmatch(r"(even|odd)_\d+", frame.name):
                assert stack.python_below("main") == [f"call_{found[1]}", frame.name]
                assert frame.place == f"<{frame.name}>"
                made.add(frame.name)
    assert len(made) > 20


@pytest.mark.pythons("3.12", since="3.10")
def test_a_subinterpreter_is_on_the_thread_that_runs_it(record, python):
    profile = record(python, WORKLOADS / "subinterpreters.py", 0.15).folded("--mode", "wall")
    for name in "left", "right":
        guests = profile.having(f"guest_{name}")
        assert {tuple(stack.python_below("run")) for stack in guests} == {
            (f"host_{name}", "host", "<module>", f"guest_{name}")
        }
        assert guests.total > 100
    assert not profile.having("[unmatched]").total


def deep_stack(workspace, python, depth):
    program = workspace.start(python, WORKLOADS / "recursion.py", depth, stdin=subprocess.PIPE)
    assert program.stdout.readline() == "ready\n"
    workspace.run("rec", "-p", program.pid, "--once")
    recording = Recording(workspace, workspace / "run.raw")
    (stack,) = recording.folded("--mode", "wall").under_python("bottom")
    return stack


@pytest.mark.pythons("3.9", "system")
def test_deep_recursion_is_whole(workspace, python):
    stack = deep_stack(workspace, python, 5000)
    assert stack.python_below("top") == ["descend"] * 5000 + ["bottom"]
    assert not [name for name in stack.names if name.startswith("[")]


@pytest.mark.pythons("3.9", only=True)
def test_rec_ends_though_its_last_sample_fills_the_ring(workspace, python):
    program = workspace.start(python, WORKLOADS / "recursion.py", 5000, stdin=subprocess.PIPE)
    assert program.stdout.readline() == "ready\n"
    for _ in range(15):
        assert "2 threads" in workspace.run("rec", "-p", program.pid, "--once", timeout=30).stderr


@pytest.mark.pythons("3.12")
def test_both_ends_of_a_deeper_recursion_are_kept(workspace, python):
    stack = deep_stack(workspace, python, 50000)
    # Before 3.11 each call has native frames too, which count towards another limit.
    assert len(stack.python_names) in (range(5000, 16385) if python.version < (3, 11) else [16384])
    assert stack.has("_bootstrap", "top", "descend", "[truncated]", "descend", "bottom")


def test_greenlets_keep_their_own_frames_and_tags(workspace):
    python = TOOLS / "tools" / "bin" / "python"
    if not list(TOOLS.glob("tools/lib/python*/site-packages/gevent")):
        unavailable("gevent")
    package = {"PYTHONPATH": str(CHECKOUT / "recorder" / "module")}
    recording = workspace.record(python, WORKLOADS / "greenlets.py", 0.3, env=package)
    for side, other in ("ping", "pong"), ("pong", "ping"):
        working = recording.folded().having(f"{side}_work")
        assert working.total > 50
        assert {tuple(stack.python_names[:2]) for stack in working} == {(side, f"{side}_work")}
        assert not recording.folded("--tag", f"side={other}").having(f"{side}_work").total
        assert recording.folded("--tag", f"side={side}").having(f"{side}_work").total > 50
