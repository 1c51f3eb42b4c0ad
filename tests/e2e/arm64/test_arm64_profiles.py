"""True stacks on Arm. The host's symb and conv read them, unless a test says otherwise."""

import shutil

import pytest

from harness import WORKLOADS, Profile, unavailable
from harness.machine import ARM64, ARM64_PYTHONS, compile_for_arm64

LAYERS = (
    *("main", "py_outer", "c_relay", "py_callback", "py_inner"),
    *("c_entry", "c_static_worker", "c_inlined_shuffle"),
)
# Further out than Py_BytesMain, which some builds, such as 3.13t, leave by a tail call.
ENTRY = "__libc_start_main"
# Keep in step with tests/setup/arm64.sh.
VERSIONS = (*(f"3.{minor}" for minor in range(9, 15)), "3.13t", "3.14t")
AWKWARD = (WORKLOADS / "awkward_stacks.c", "-DSTRETCH=12")
ALL_FRAMES = ("--frames", "all", "--no-lines")
# Runs a program until it has printed a line and settled, and takes one snapshot of it.
SNAPSHOT = """
mkfifo /tmp/input.$$
"$@" <>/tmp/input.$$ >ready &
trap 'kill $!' EXIT
until [ -s ready ]; do kill -0 $! && sleep 0.5 || exit; done
until now=$(cat /proc/$!/task/*/schedstat); [ "$now" = "$before" ]; do before=$now; sleep 0.5; done
rec --once -p $!
"""

every_python = pytest.mark.parametrize(
    "interpreter",
    ["system", *(pytest.param(version, marks=pytest.mark.slow) for version in VERSIONS)],
    indirect=True,
)
as_root = pytest.mark.parametrize("guest", ["root"], indirect=True)


@pytest.fixture
def interpreter(request):
    if request.param == "system":
        return "python3"
    path = ARM64_PYTHONS / request.param / "bin" / "python"
    return path if path.exists() else unavailable(f"Python {request.param} for arm64")


def assert_whole(profile, leaf, *chain):
    stacks = profile.having(leaf)
    whole = stacks.having(*chain, leaf).where(lambda stack: not stack.has("[unwind failed]"))
    assert stacks.total >= 10 and whole.total >= 0.95 * stacks.total, profile


@every_python
def test_python_c_and_inlined_frames_are_in_order(record_mixed, interpreter, libnative):
    recording = record_mixed(interpreter, WORKLOADS / "layers.py", 3, libnative)
    profile = recording.folded(*ALL_FRAMES).under_python("main")
    # Emulation makes the first run of any code slow, so the rest has a share too.
    assert profile.share("c_entry") > 0.5, profile
    working = profile.having("c_static_worker")
    assert working.share(ENTRY, "Py_RunMain", *LAYERS[:-1]) == 1, profile
    assert not working.having("[unwind failed]"), profile
    assert profile.having(*LAYERS), profile


@every_python
def test_no_stack_is_impossible(record_mixed, interpreter):
    chains = [tuple(f"{side}_{n}" for n in range(1, 6)) for side in ("left", "right")]
    recording = record_mixed(interpreter, WORKLOADS / "ladders.py", 4)
    stacks = recording.folded("--mode", "wall").under_python("main")
    seen = {tuple(stack.python_below("main")) for stack in stacks}
    assert set(chains) <= seen <= {chain[:depth] for chain in chains for depth in range(6)}


@pytest.mark.slow
@every_python
def test_stacks_unwind_to_the_entry_point(record_mixed, interpreter):
    recording = record_mixed(interpreter, WORKLOADS / "library_tour.py", 2)
    assert_whole(recording.folded(*ALL_FRAMES).under_python("<module>"), "<module>", ENTRY)


def test_stacks_pass_a_signal_frame_the_plt_and_the_vdso(record_mixed, workspace):
    program = compile_for_arm64(workspace, WORKLOADS / "no_python.c")
    profile = record_mixed(program, 6).folded(*ALL_FRAMES)
    assert_whole(profile, "watch_clock", "_start", "main")
    assert_whole(profile, "on_signal", "_start", "main", "behind_a_signal")
    assert profile.having("watch_clock", "__kernel_clock_gettime"), profile


@pytest.mark.parametrize("record_mixed", ["nobody-stop"], indirect=True)
@pytest.mark.parametrize("flags", [(), ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")])
def test_a_handler_on_its_own_stack_has_its_callers(record_mixed, workspace, flags):
    program = compile_for_arm64(workspace, *AWKWARD, "-g0", *flags)
    profile = record_mixed(program, "handler").folded(*ALL_FRAMES)
    assert_whole(profile, "spin", "_start", "main", "outer", "interrupted", "on_signal")


def test_a_sleeper_has_its_true_callers(record_mixed, workspace):
    program = compile_for_arm64(workspace, *AWKWARD)
    profile = record_mixed(program, "sleeper").folded(*ALL_FRAMES, "--mode", "wall")
    assert_whole(profile, "roomy", "_start", "main", "outer")


@pytest.mark.slow
@every_python
def test_other_threads_have_whole_stacks_asleep_and_awake(record_mixed, interpreter):
    code = """if 1:
        import threading, time
        def spin():
            end = time.thread_time() + 2
            while time.thread_time() < end: sum(range(1000))
        def doze(): time.sleep(2)
        for work in spin, doze: threading.Thread(target=work).start()"""
    profile = record_mixed(interpreter, "-c", code).folded(*ALL_FRAMES, "--mode", "wall")
    assert_whole(profile, "spin", "_bootstrap")
    assert_whole(profile, "doze", "_bootstrap")


@as_root
@every_python
def test_waiting_tasks_are_joined(guest, interpreter):
    result = guest.run("sh", "-c", SNAPSHOT, "sh", interpreter, WORKLOADS / "tasks" / "joins.py")
    profile = guest.recording(result).folded("--mode", "task", "--frames", "python", "--no-lines")
    for way in ("task", "gather", "wait", "shield"):
        assert profile.having(f"by_{way}", "leaf", "sleep"), profile


@every_python
@pytest.mark.parametrize("guest", ["nobody"], indirect=True)
def test_a_deadlock_is_named(guest, interpreter):
    result = guest.run("sh", "-c", SNAPSHOT, "sh", interpreter, WORKLOADS / "hangs" / "deadlock.py")
    text = guest.recording(result).convert("stacks").decode()
    (line,) = (line for line in text.splitlines() if line.startswith("deadlock: "))
    assert "(pay)" in line and "(refund)" in line


@as_root
def test_recordings_of_both_architectures_merge(guest, workspace):
    native = workspace.record(workspace.compile(AWKWARD[0]), "handler", output="x86.raw")
    program = compile_for_arm64(workspace, WORKLOADS / "no_python.c")
    arm = guest.record(program, 3)
    totals = [recording.folded().total for recording in (native, arm)]
    text = workspace.run("conv", "--to", "folded", native.index, arm.index).stdout
    merged = Profile.parse(text)
    assert merged.having("main", "watch_clock") and merged.having("main", "outer", "spin")
    assert merged.total > max(totals)


@pytest.mark.slow
@as_root
def test_symb_and_conv_in_the_guest_agree_with_the_hosts(guest, workspace):
    for command in ("symb", "conv"):
        shutil.copy(ARM64.bin / command, workspace.path)
    # Static, so that both machines have all of their files.
    source = WORKLOADS / "no_python.c"
    workspace.record(workspace.compile(source, "-static", output="x86"), 0.3, output="x86.raw")
    guest.record(compile_for_arm64(workspace, source, "-static"), 3)
    for raw in ("x86.raw", "run.raw"):
        workspace.run("symb", raw, "--symbols", f"{raw}.host")
        guest.run("./symb", raw, "--symbols", f"{raw}.guest")
    flags = ("--to", "folded", *ALL_FRAMES)
    here = workspace.run("conv", *flags, "x86.raw.host", "run.raw.host").stdout
    assert "watch_clock" in here
    assert guest.run("./conv", *flags, "x86.raw.guest", "run.raw.guest").stdout == here
