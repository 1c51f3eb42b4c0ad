"""Native stacks stay whole and true where tables, registers or files are missing."""

import shutil
from pathlib import Path

import pytest

from harness import WORKLOADS, require_tool
from harness.places import require_unshare

SOURCE = WORKLOADS / "awkward_stacks.c"


def assert_whole(profile, leaf, *chain):
    """Nearly every stack that has `leaf` has the chain, and no gap."""
    stacks = profile.having(leaf)
    whole = stacks.having(*chain, leaf).where(lambda stack: not stack.has("[unwind failed]"))
    assert stacks.total >= 10 and whole.total >= 0.95 * stacks.total, profile


def test_a_handler_on_its_own_stack_has_its_interrupted_callers(workspace, capture):
    profile = workspace.record(workspace.compile(SOURCE), "handler").folded("--frames", "all")
    assert_whole(profile, "spin", "_start", "main", "outer", "interrupted", "on_signal")


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", ["-fno-omit-frame-pointer"]),
        ("clang", ["-fno-omit-frame-pointer"]),
        ("gcc", ["-O0"]),
        ("gcc", ["-fno-omit-frame-pointer", "-static"]),
    ],
)
def test_a_sleeper_with_frame_pointers_has_its_true_callers(workspace, capture, compiler, flags):
    program = workspace.compile(SOURCE, *flags, compiler=compiler)
    profile = workspace.record(program, "sleeper").folded("--frames", "all", "--mode", "wall")
    assert_whole(profile, "roomy", "_start", "main", "outer")
    assert profile.share("stale") < 0.5, profile


def test_code_compiled_without_tables_unwinds(workspace, capture):
    program = workspace.compile(SOURCE, "-fno-asynchronous-unwind-tables")
    profile = workspace.record(program, "handler").folded("--frames", "all")
    assert_whole(profile, "spin", "main", "outer", "interrupted", "on_signal")


def test_a_sleep_called_through_ctypes_has_its_callers(workspace, capture, python):
    code = "import ctypes\ndef nap(): ctypes.CDLL(None).usleep(400000)\nnap()"
    profile = workspace.record(python, "-c", code).folded("--frames", "all", "--mode", "wall")
    assert_whole(profile, "usleep", "_start", "nap")


def test_jit_code_is_passed_and_named_by_its_perf_map(workspace, capture, user):
    recording = workspace.record(workspace.compile(SOURCE), "jit")
    Path(recording.stdout.strip()).unlink()
    assert_whole(recording.folded("--frames", "all"), "spin", "main", "outer", "jitted")


@pytest.mark.parametrize(
    "plant",
    [
        "mkfifo $MAP",
        "ln -s $PWD/elsewhere $MAP",
        "chown nobody $MAP",
        "cp elsewhere $MAP; touch -d yesterday $MAP",
    ],
)
def test_a_perf_map_that_is_not_the_programs_own_is_ignored(workspace, plant):
    if "chown" in plant and workspace.run("id", "-u").stdout != "0\n":
        pytest.skip("needs root")
    code = f"""if 1:
        import ctypes, mmap, os
        page = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, 7)
        page.write(bytes.fromhex("b900000040 ffc9 75fc c3"))  # Counts down from 2**30.
        address = ctypes.addressof(ctypes.c_char.from_buffer(page))
        path = os.environ["MAP"] = "/tmp/perf-%d.map" % os.getpid()
        with open(path if "chown" in {plant!r} else "elsewhere", "w") as file:
            file.write("%x 10 secret\\n" % address)
        assert os.system({plant!r}) == 0
        ctypes.CFUNCTYPE(None)(address)()
        print(path)"""
    recording = workspace.record(require_tool("python3"), "-c", code)
    Path(recording.stdout.strip()).unlink()
    assert recording.folded().total >= 10
    assert b"secret" not in recording.convert("folded", "--frames", "all")


@pytest.mark.pythons("3.12", since="3.12", until="3.13")
def test_perf_trampolines_are_passed(workspace, capture, python):
    code = """if 1:
        import os, time
        def inner():
            end = time.process_time() + 0.3
            while time.process_time() < end: sum(range(1000))
        def outer(): inner()
        outer()
        print("/tmp/perf-%d.map" % os.getpid())"""
    recording = workspace.record(python, "-X", "perf", "-c", code)
    Path(recording.stdout.strip()).unlink()
    assert_whole(recording.folded("--frames", "all"), "inner", "_start", "outer")


def test_a_deleted_library_still_unwinds(workspace, capture, user):
    library = workspace.compile_library(SOURCE, "-Wl,--build-id,-Bsymbolic")
    (workspace / "kept").mkdir()
    shutil.copy(library, workspace / "kept")
    recording = workspace.record(workspace.compile(SOURCE), "library", f"./{library.name}")
    shutil.copy(workspace / "kept" / library.name, library)
    assert_whole(recording.folded("--frames", "all"), "library_spin", "main", "outer")


def test_a_library_cut_short_under_rec_does_it_no_harm(workspace, capture):
    library = workspace.compile_library(SOURCE)
    recording = workspace.record(workspace.compile(SOURCE), "cut", library)
    assert recording.folded().share("main", "outer") > 0.5


def test_a_program_in_another_mount_namespace_is_saved_and_resolved(workspace, capture):
    require_unshare("-m")
    program = workspace.compile(SOURCE, "-Wl,--build-id=none")
    (workspace / "private").mkdir()
    # Outside, another file has the same path.
    shutil.copy(require_tool("true"), workspace / "private" / "app")
    script = f"mount -t tmpfs none private && mv {program} private/app && exec private/app handler"
    recording = workspace.record(
        "unshare", "-m", "sh", "-c", script, flags=("--save-binaries", "store")
    )
    workspace.run("symb", recording.raw, "--search", "store")
    folded = workspace.run("conv", "--to", "folded", "run.symraw", "--no-lines").stdout
    assert any("outer" in line and "on_signal" in line for line in folded.splitlines()), folded


def test_the_store_gets_a_stripped_programs_debug_file(workspace):
    program = workspace.compile(SOURCE, "-Wl,--build-id=0x0123456789abcdef")
    objcopy = require_tool("objcopy")
    workspace.run(objcopy, "--only-keep-debug", program, "app.debug")
    workspace.run(objcopy, "--strip-all", "--add-gnu-debuglink=app.debug", program)
    workspace.record(program, "handler", flags=("--save-binaries", "new/store"))
    stored = workspace / "new/store/.build-id/01/23456789abcdef"
    assert stored.read_bytes() == program.read_bytes()
    assert stored.with_suffix(".debug").read_bytes() == (workspace / "app.debug").read_bytes()
    assert not list(workspace.path.glob("new/**/*.part"))
