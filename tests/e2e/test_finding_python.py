"""Python is found by content, wherever it is, and another Python is refused in one line."""

import shutil
import subprocess

import pytest

from harness import WORKLOADS, Recording, unavailable

pytestmark = pytest.mark.usefixtures("capture")

SPIN = """
import time
def spin():
    end = time.process_time() + 0.15
    while time.process_time() < end: sum(range(500))
spin()
"""


def config(workspace, python, name):
    script = f"import sysconfig; print(sysconfig.get_config_var('{name}'), end='')"
    return workspace.run(python, "-c", script).stdout


def shared_library(python):
    found = sorted(python.prefix.glob(f"lib/**/libpython3.{python.version[1]}*.so.1.0"))
    return found[0] if found else pytest.skip(f"Python {python.name} has no shared library")


def assert_spins(recording):
    profile = recording.folded()
    assert profile.having("<module>", "spin").total > 50, profile
    assert not profile.having("[unmatched]").total


@pytest.mark.pythons("3.6", "3.12")
def test_a_host_that_loads_python_late(workspace, python):
    host = workspace.compile(WORKLOADS / "host.c", "-ldl", "-pthread")
    home = {"PYTHONHOME": str(python.prefix)}
    recording = workspace.record(host, shared_library(python), env=home)
    profile = recording.folded()
    expected = {
        ("<module>", "first_life", "spin"): "main",
        ("<module>", "visitor", "spin"): "visit",
        ("<module>", "outer", "<module>", "inner", "spin"): "enter_subinterpreter",
        ("<module>", "second_life", "spin"): "main",
    }
    assert {tuple(stack.python_names) for stack in profile.having("spin")} == set(expected)
    for chain, caller in expected.items():
        assert profile.having(caller, *chain[-2:]).total > 40, profile
    assert profile.having("outer", "enter_subinterpreter", "inner").total > 40

    # From 3.12 the memory of a deleted thread state still says that it holds the GIL.
    assert recording.folded("--mode", "wall").having("visit", "usleep")
    assert not recording.folded("--mode", "gil").having("visit", "usleep")
    for stack in profile.having("visit", "builtin_sum_impl"):
        assert stack.has("spin") or stack.has("[truncated]"), stack


@pytest.mark.pythons("system", only=True)
def test_a_renamed_interpreter_that_was_deleted(workspace, python):
    renamed = shutil.copy(python, workspace / "service")
    script = "import sys\ndef parked(): print(flush=True); sys.stdin.read()\nparked()"
    program = workspace.start(renamed, "-c", script, stdin=subprocess.PIPE)
    program.stdout.readline()
    renamed.unlink()
    shutil.copy(shutil.which("true"), renamed)
    workspace.run("rec", "-p", program.pid, "--once")
    (stack,) = Recording(workspace, workspace / "run.raw").folded("--mode", "wall")
    assert stack.python_names == ["<module>", "parked"]


@pytest.mark.pythons("3.13", since="3.8")
def test_a_program_with_its_own_copy_of_the_runtime(workspace, python):
    library = shared_library(python)
    flags = ("-no-pie", "-fno-pic", library, f"-Wl,-rpath,{library.parent}")
    program = workspace.compile(WORKLOADS / "frozen.c", *flags)
    assert "R_X86_64_COPY" in workspace.run("readelf", "-r", program).stdout
    assert_spins(workspace.record(program, "-c", SPIN, env={"PYTHONHOME": str(python.prefix)}))


@pytest.mark.pythons("system", only=True)
@pytest.mark.parametrize("flags", [(), ("-s",)], ids=["symbols", "stripped"])
def test_a_frozen_program_that_exports_nothing(workspace, python, flags):
    archive = workspace / config(workspace, python, "LIBPL") / config(workspace, python, "LIBRARY")
    if not archive.exists():
        unavailable("python3-dev")
    libraries = ("-no-pie", archive, "-lm", "-lz", "-lexpat")
    program = workspace.compile(WORKLOADS / "frozen.c", *libraries, *flags)
    assert "Py_GetVersion" not in workspace.run("readelf", "--dyn-syms", "-W", program).stdout
    assert_spins(workspace.record(program, "-c", SPIN, env={"PYTHONHOME": str(python.prefix)}))


def assert_refused(recording, reason):
    (notice,) = [line for line in recording.summary.splitlines() if "only native frames" in line]
    assert reason in notice
    assert recording.folded().total > 20
    assert not recording.query("SELECT name FROM functions WHERE kind = 'python'")


def test_python_2_gets_native_stacks_and_a_reason(workspace, find_python):
    recording = workspace.record(find_python("2.7"), "-c", SPIN.replace("process_time", "clock"))
    assert_refused(recording, "Python 2.7.")


@pytest.mark.parametrize(
    ("exports", "reason"),
    [
        ("char PyPy_GetVersion[8];", "PyPy"),
        ("char Py_GetVersion[8];", "unknown version"),
        ("char Py_GetVersion[8]; long Py_Version = 0x036300f0;", "Python 3.99.0,"),
        ("char Py_GetVersion[8]; long Py_Version = 0x030f00a3;", "Python 3.15.0a3,"),
        (
            "char Py_GetVersion[8], PyCode_Type[99], _PyRuntime[9]; long Py_Version = 0x030c01f0;",
            "Python 3.12.1 built with an unknown ABI",
        ),
    ],
    ids=["pypy", "no-version", "future", "alpha", "abi"],
)
def test_other_pythons_get_native_stacks_and_a_reason(workspace, exports, reason):
    (workspace / "other.c").write_text(exports)
    program = workspace.compile(WORKLOADS / "no_python.c", workspace / "other.c", "-rdynamic")
    assert_refused(workspace.record(program, 0.08), reason)
