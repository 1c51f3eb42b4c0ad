"""What rec.exe records of CPython as Microsoft's compiler builds it."""

import json
import re
import shutil

import pytest

from harness import CHECKOUT, WORKLOADS, Profile, interpreters
from pprof_reader import Pprof
from test_layouts import assert_row_agrees, rows
from test_main_job import LAYERS
from wine import BUILD, MINGW, find_python

BUSY = """if 1:
    import os, sys, threading, json, zlib
    def work():
        while not os.path.exists("end"): zlib.compress(json.dumps(sorted(words)).encode())
    words = list(map(str, range(9999)))
    threading.Thread(target=threading.Event().wait, name="d\\u00f6sig", daemon=True).start()
    print(os.getpid(), threading.get_ident(), flush=True)
    work()
    print("done")"""

SHARES = {"share_60": 0.6, "share_30": 0.3, "share_10": 0.1}


def shares_of(profile):
    return {name: profile.under_python("main").share(name) for name in SHARES}


def start_busy(wine, exe):
    program = wine.start(exe, "-c", BUSY)
    return program, *program.stdout.readline().split()


def assert_headers_agree(wine, monkeypatch, include, is_free_threaded):
    for name in ("WINEPREFIX", "WINEDEBUG"):
        monkeypatch.setenv(name, wine.workspace.env[name])
    compiler = MINGW + " -mlong-double-64" + " -DPy_GIL_DISABLED" * is_free_threaded
    assert_row_agrees(rows["print_row"](include, compiler, "wine"), "windows")


def test_the_row_is_what_the_headers_say(wine, exe, monkeypatch):
    assert_headers_agree(wine, monkeypatch, exe.parent / "include", exe.parent.name.endswith("t"))


@pytest.mark.parametrize("is_free_threaded", [False, True])
def test_the_rows_that_have_no_build_to_test(wine, monkeypatch, is_free_threaded):
    """CPython's headers are the same on every system, but for pyconfig.h."""
    include = wine.workspace / "include"
    shutil.copytree(interpreters.find("3.15").prefix / "include" / "python3.15", include)
    shutil.copy(find_python("3.14").parent / "include" / "pyconfig.h", include)
    assert_headers_agree(wine, monkeypatch, include, is_free_threaded)


def test_frames_are_in_order_and_every_format_converts(wine, exe, native_dll):
    recording = wine.record(exe, WORKLOADS / "layers.py", 1, native_dll)
    profile = recording.folded().under_python("main")
    assert profile.share(*LAYERS) >= 0.95, profile
    whole = recording.folded("--frames", "all").under_python("main")
    assert whole.share("RtlUserThreadStart") >= 0.95, whole

    def on_windows(to):
        return wine.run("conv", "--to", to, text=False).stdout

    recording.index.unlink()
    there = Profile.parse(on_windows("folded").decode()).under_python("main")
    assert (there.total, there.share(*LAYERS) >= 0.95) == (
        pytest.approx(profile.total, abs=9),
        True,
    )
    assert "c_inlined_shuffle" in Pprof(on_windows("pprof")).strings
    frames = json.loads(on_windows("speedscope"))["shared"]["frames"]
    assert {frame["name"] for frame in frames} >= set(LAYERS)


def test_shares(wine, exe):
    recording = wine.record(exe, WORKLOADS / "stretches.py", 4)
    took = json.loads(recording.stdout)
    worked = sum(took[name] for name in SHARES)
    assert recording.query("SELECT count(*) FROM samples WHERE cpu_ns")[0][0] >= 100
    # One slow stop under Wine makes rec leave out samples for up to some tenths of a second. The
    # next sample stands for all of that, though it may have begun in the function before.
    [(longest_ns,)] = recording.query("SELECT max(wall_ns) FROM samples WHERE cpu_ns")
    error = 0.03 + longest_ns / 1e9 / worked

    profile = recording.folded("--no-lines")
    assert shares_of(profile) == pytest.approx(SHARES, abs=error), profile
    assert profile.share("doze") < 0.02
    holding = recording.folded("--mode", "gil").under_python("main")
    assert holding.share("doze") < 0.02
    wall_shares = {name: took[name] / worked for name in SHARES}
    assert shares_of(holding) == pytest.approx(wall_shares, abs=error), holding
    asleep = recording.folded("--mode", "wall").under_python("main").share("doze")
    assert asleep > took["doze"] / sum(took.values()) - error


def test_no_stack_is_impossible(wine, exe):
    chains = [[f"{side}_{n}" for n in range(1, 6)] for side in ("left", "right")]
    seen = set()
    # On a busy machine Wine gives so few samples that one run may miss the top of a ladder.
    for _ in range(5):
        stacks = wine.record(exe, WORKLOADS / "ladders.py", 1).folded("--mode", "wall")
        seen |= {tuple(stack.python_below("main")) for stack in stacks.under_python("main")}
        if seen >= {tuple(chain) for chain in chains}:
            break
    assert seen <= {tuple(chain[:depth]) for chain in chains for depth in range(6)}
    assert seen >= {tuple(chain) for chain in chains}


def test_multiprocessing_children_are_followed(wine, exe):
    recording = wine.record(exe, WORKLOADS / "family.py", "spawn", 0.6)
    pid = re.search(r"pid (\d+)", recording.stdout)[1]
    assert recording.folded("--pid", pid).having("child_work").total >= 200


def test_attaching(wine, exe):
    program, pid, _ = start_busy(wine, exe)
    wine.run("rec", "-p", pid, "-d", 0.5, "-r", 500)
    recording = wine.recording("run.raw")
    assert recording.folded().share("work") > 0.9
    assert recording.folded("--mode", "wall", "--thread", "dösig").share("wait") > 0.9
    dump = wine.run("rec", "-p", pid, "--once", "-o", "-", text=False).stdout
    assert (
        b"work (<string>:4)"
        in wine.run("conv", "--to", "stacks", "-", input=dump, text=False).stdout
    )
    (wine.workspace / "end").touch()
    assert program.communicate()[0] == "done\n"


def test_unwinding_agrees_with_stackwalk64(wine):
    _, pid, thread = start_busy(wine, find_python("3.12"))
    result = wine.run(BUILD / "tests/windows/compare_unwinding.exe", pid, 100, thread)
    (wine.workspace / "end").touch()
    assert int(result.stdout) >= 95, result.stderr


def test_a_venvs_launcher_is_followed(wine):
    wine.run(find_python("3.12"), "-m", "venv", "--without-pip", "venv")
    recording = wine.record("venv\\Scripts\\python.exe", WORKLOADS / "family.py", "work", 0.5)
    assert "in 2 processes" in recording.summary
    assert recording.folded().having("child_work").total >= 150


def test_the_python_package(wine):
    script = """if 1:
        import rawprof, time
        with rawprof.record("run.raw", rate=500), rawprof.tag(route="/cart"):
            end = time.process_time() + 0.5
            while time.process_time() < end: sum(range(9999))"""
    env = {
        "PYTHONPATH": str(CHECKOUT / "recorder/module"),
        "RAWPROF_REC": str(wine.bin / "rec.exe"),
    }
    wine.run(find_python("3.12"), "-c", script, env=env)
    recording = wine.recording("run.raw")
    assert recording.folded("--tag", "route=/cart").total >= 150


def test_the_resident_size_is_recorded(wine):
    script = """if 1:
        import time
        held = []
        for _ in range(100):
            held.append(b"x" * 2000000)
            time.sleep(0.01)"""
    recording = wine.record(find_python("3.12"), "-c", script, rate=100)
    ((peak,),) = recording.query("SELECT max(bytes) FROM resident_sizes")
    assert 195e6 < peak < 260e6
    summary = wine.run("conv").stdout
    assert f"{peak / 1e6:.0f}MB resident at the peak" in summary
    assert "--memory" not in summary
