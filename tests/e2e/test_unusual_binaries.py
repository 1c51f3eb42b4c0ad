"""Stacks stay whole and named where a binary's code or unwind tables are in unusual places."""

import pytest

from harness import WORKLOADS, Recording, require_tool
from test_unwinding import SOURCE, assert_whole

NO_EH_FRAME = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-Wl,--build-id")

SPIN = """if 1:
    import sys, time
    def inner():
        end = time.process_time() + float(sys.argv[1])
        while time.process_time() < end:
            for _ in range(20000): pass
    def outer(): inner()
    print(flush=True)
    outer()"""

slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("compiler", "change"),
    [
        pytest.param("gcc", None, marks=slow),
        pytest.param("clang", None, marks=slow),
        pytest.param("gcc", "objcopy --compress-debug-sections=zlib program", marks=slow),
        pytest.param("gcc", "objcopy --compress-debug-sections=zlib-gnu program", marks=slow),
        pytest.param("gcc", "objcopy --compress-debug-sections=zstd program", marks=slow),
        (
            "gcc",
            "objcopy --only-keep-debug --compress-debug-sections program program.debug"
            " && objcopy --strip-all --add-gnu-debuglink=program.debug program",
        ),
    ],
)
def test_tables_in_debug_frame_are_used(workspace, capture, compiler, change):
    source = WORKLOADS / "needs_tables.c"
    program = workspace.compile(source, *NO_EH_FRAME, output="program", compiler=compiler)
    if change:
        require_tool("objcopy")
        workspace.run("sh", "-c", change)
    profile = workspace.record(program).folded("--frames", "all")
    assert_whole(profile, "spin", "_start", "main", "realigned")


@slow
def test_without_any_table_the_gap_is_marked(workspace):
    program = workspace.compile(WORKLOADS / "needs_tables.c", *NO_EH_FRAME)
    workspace.run(require_tool("objcopy"), "--remove-section=.debug_frame", program)
    profile = workspace.record(program).folded("--frames", "all")
    assert profile.share("[unwind failed]", "spin") > 0.8, profile


@slow
def test_the_code_overrules_a_table_that_leads_nowhere(workspace, capture):
    program = workspace.compile(WORKLOADS / "needs_tables.c", *NO_EH_FRAME)
    profile = workspace.record(program, "wrong").folded("--frames", "all")
    assert_whole(profile, "misdescribed", "_start", "main")


@pytest.fixture(scope="module")
def mover(module_workspace):
    return module_workspace.compile_library(WORKLOADS / "moved_code.c")


def assert_python_is_named(recording):
    profile = recording.folded("--frames", "all")
    assert_whole(profile, "inner", "_PyEval_EvalFrameDefault", "outer")
    assert not profile.having("[jit]"), profile


@pytest.mark.pythons("system")
@pytest.mark.parametrize(
    "how", ["MOVE", pytest.param("MOVE_TO_FILE", marks=slow), pytest.param("MOVE_PART", marks=slow)]
)
def test_attaching_to_a_python_whose_code_was_moved(workspace, capture, python, mover, how):
    program = workspace.start(python, "-c", SPIN, 60, env={"LD_PRELOAD": str(mover), how: "1"})
    program.stdout.readline()
    workspace.run("rec", "--capture", capture, "-r", 1000, "-d", 0.4, "-p", program.pid)
    assert_python_is_named(Recording(workspace, workspace / "run.raw"))


@slow
@pytest.mark.pythons("3.12", only=True)
def test_launching_a_python_whose_code_is_moved(workspace, capture, python, mover):
    assert_python_is_named(workspace.record("env", f"LD_PRELOAD={mover}", python, "-c", SPIN, 0.2))


@slow
def test_code_that_was_moved_with_its_elf_header_is_named(workspace, capture, mover):
    program = workspace.compile(SOURCE, "-Wl,-z,noseparate-code")
    recording = workspace.record("env", f"LD_PRELOAD={mover}", program, "handler")
    assert_whole(recording.folded("--frames", "all"), "spin", "_start", "main", "outer")
