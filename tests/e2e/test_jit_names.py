"""Code that is made at run time has the names and lines that its JIT publishes."""

import re
from pathlib import Path

import pytest

from harness import TOOLS, WORKLOADS, require_tool, unavailable
from test_unwinding import assert_whole

slow = pytest.mark.slow

NUMBA_LOOP = WORKLOADS / "numba_loop.py"


@pytest.fixture
def jit(workspace):
    return workspace.compile(WORKLOADS / "publishing_jit.c")


def record_jit(workspace, *command):
    recording = workspace.record(*command)
    for path in set(recording.stdout.split()):
        Path(path).unlink()
    return recording


@pytest.mark.parametrize(
    ("memory", "way"),
    [
        ("memfd", "jitdump"),
        ("anonymous", "gdb"),
        pytest.param("memfd", "perf-map", marks=slow),
        pytest.param("anonymous", "jitdump", marks=slow),
        pytest.param("memfd", "gdb", marks=slow),
    ],
)
def test_published_code_is_named(workspace, capture, user, jit, memory, way):
    profile = record_jit(workspace, jit, memory, way).folded("--frames", "all")
    assert_whole(profile, "countdown", "_start", "main", "run")
    assert profile.share("countdown") > 0.8, profile
    if way == "jitdump":
        leaves = profile.where(lambda stack: stack.frames[-1].text == "countdown (countdown.js:7)")
        assert leaves.total > 0.9 * profile.having("countdown").total, profile


@slow
@pytest.mark.parametrize("way", ["perf-map", "jitdump", "gdb"])
def test_code_that_takes_the_place_of_other_code_gets_its_own_name(workspace, jit, way):
    profile = record_jit(workspace, jit, "anonymous", way, "replace").folded()
    assert profile.share("countdown") > 0.05 and profile.share("successor") > 0.4, profile


def test_unnamed_code_brings_advice(workspace, jit):
    record_jit(workspace, jit, "anonymous", "none")
    assert "--perf-basic-prof" in workspace.run("conv", "run.raw").stderr
    assert "--perf-basic-prof" in workspace.run("symb", "run.raw").stderr


@slow
def test_the_jitdump_of_node_gives_names_and_no_wrong_line(workspace):
    code = """function spin(n) {
        let x = 1;
        for (let i = 0; i < n; i++) x = Math.sqrt(x + i);
        return x;
    }
    // Compiling more and more pushes spin out of Node's buffer, and into the file.
    for (let i = 0; process.cpuUsage().user < 1000000; i++) {
        spin(100000);
        const other = new Function(`return ${i}`);
        for (let j = 0; j < 2000; j++) other();
    }"""
    (workspace / "spin.js").write_text(code)
    profile = workspace.record(require_tool("node"), "--perf-prof", "spin.js").folded()
    leaves = profile.where(lambda stack: re.match(r"JS:\*.*spin\.js", stack.frames[-1].name))
    plausible = leaves.where(lambda stack: stack.frames[-1].line in (3, None))
    assert plausible.total >= 100 and plausible.total > 0.9 * leaves.total, profile


@pytest.fixture
def numba_python():
    python = TOOLS / "numba" / "bin" / "python"
    return python if python.exists() else unavailable("numba")


@slow
def test_numba_functions_are_named(workspace, capture, numba_python):
    recording = workspace.record(numba_python, NUMBA_LOOP, rate=200)
    assert "NUMBA_ENABLE_PROFILING=1" in workspace.run("conv", "run.raw").stderr
    profile = recording.folded().under_python("main")
    expected = (["main", "pairwise"], ["main", "pairwise", "distance"])
    direct = profile.where(lambda stack: stack.names[stack.names.index("main") :] in expected)
    assert direct.total > 0.95 * profile.total, profile


@slow
def test_numba_gives_lines_when_asked(workspace, numba_python):
    env = {"NUMBA_ENABLE_PROFILING": "1"}
    recording = workspace.record(numba_python, NUMBA_LOOP, rate=200, env=env)
    assert "NUMBA" not in workspace.run("conv", "run.raw").stderr
    lines = NUMBA_LOOP.read_text().splitlines()
    hot = next(number for number, line in enumerate(lines, 1) if "# hot" in line)
    profile = recording.folded().having("main", "pairwise", "distance")
    there = profile.where(lambda stack: f"distance (numba_loop.py:{hot})" in repr(stack))
    assert there.total >= 100 and there.total > 0.5 * profile.total, profile
