"""Which files conv reads and writes, which samples it selects, and what it refuses."""

import contextlib
import os
import random
import shutil
import signal
import sqlite3
import subprocess

import pytest

from harness import WORKLOADS, Profile, wait_until
from harness.made_index import WAITING, Code, Row, make_index, native

ROWS = [
    Row(["main", "early"], 1000, tags={"route": "/a", "zone": "eu"}),
    Row(["main", "late", native("inflate")], 1000, tags={"route": "/b", "zone": "eu"}),
    Row(["work"], 500, thread=(100, 101, "helper")),
    Row(["child"], 200, thread=(200, 200, "MainThread")),
]


def leaves(workspace, *words, **options):
    folded = workspace.run("conv", "--to", "folded", *words, **options).stdout
    return dict(Profile.parse(folded).leaves())


@pytest.fixture(scope="module")
def raws(module_workspace):
    """Two recordings of one program, which is at another address in each."""
    program = module_workspace.compile(WORKLOADS / "inlined.c")
    stop = ("--capture", "stop")  # Whose first stacks are whole too.
    names = ("one.raw", "two.raw")
    return [module_workspace.record(program, flags=stop, output=name).raw for name in names]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--pid 200", {"child": 20}),
        ("--thread helper --thread 200", {"work": 50, "child": 20}),
        ("--tag route=/a", {"early": 100}),
        ("--tag route=/a --tag route=/b --tag zone=eu", {"early": 100, "inflate": 100}),
        ("--from 750ms --until 1.5", {"early": 25, "inflate": 50}),
        ("--focus ^(late|work)$", {"inflate": 100, "work": 50}),
        (r"--focus main --ignore libwork\.so", {"early": 100}),
    ],
)
def test_selection(workspace, flags, expected):
    make_index(workspace / "run.symraw", ROWS)
    assert leaves(workspace, *flags.split()) == expected


@pytest.mark.parametrize(
    ("flags", "listed"),
    [
        ("--pid 7", 'process 200:"python app.py"'),
        ("--thread nobody", '101 "helper"'),
        ("--tag route=/c", "route=/b"),
        ("--from 1m", "0 to 2.00s"),
        ("--focus absent", "inflate"),
        ("--pid 200 --thread helper", "no sample matches all of --pid --thread"),
    ],
)
def test_an_empty_selection_lists_what_there_is(workspace, flags, listed):
    make_index(workspace / "run.symraw", ROWS)
    result = workspace.run("conv", "--to", "top", "-o", "out", *flags.split(), status=1)
    assert "no sample matches" in result.stderr and listed in result.stderr
    assert os.listdir(workspace.path) == ["run.symraw"]


def test_a_run_that_only_waited_points_to_wall_mode(workspace):
    make_index(workspace / "run.symraw", [Row(["nap"], 900, WAITING)])
    assert "--mode wall" in workspace.run("conv", "--to", "folded").stderr


def test_inputs_merge_across_hosts_and_rates(workspace):
    make_index(workspace / "a", [Row(["work"], 100)], period_ms=10, start_s=1000, host="alpha")
    make_index(workspace / "b", [Row(["work"], 50)], period_ms=1, start_s=1010, host="beta")
    assert leaves(workspace, "a", "b") == {"work": 150}
    assert leaves(workspace, "b", "a", "--from", 5) == {"work": 50}


def views(root, **times):
    return [Row([Code("get", 1, f"{root}/{app}/views.py")], ms) for app, ms in times.items()]


def test_a_file_has_one_name_in_all_inputs(workspace):
    make_index(workspace / "a", views("/srv", shop=100))
    make_index(workspace / "b", views("/srv", blog=200))
    make_index(workspace / "c", views("/opt", shop=400), host="beta")
    folded = workspace.run("conv", "--to", "folded", "a", "b", "c").stdout
    assert sorted(folded.splitlines()) == ["get (blog/views.py:1) 20", "get (shop/views.py:1) 50"]


def test_a_comparison_keeps_namesakes_apart_and_matches_moved_folders(workspace):
    make_index(workspace / "a", views("/v1", shop=300, blog=100))
    make_index(workspace / "b", views("/v2", shop=100, blog=300))
    folded = workspace.run("conv", "--to", "folded", "--base", "a", "b").stdout
    assert sorted(folded.splitlines()) == ["get (blog/views.py) 10 30", "get (shop/views.py) 30 10"]


@pytest.mark.parametrize(
    ("focus", "side", "line"),
    [("gone", "base", "gone (app.py) 1 0"), ("added", "new recording", "added (app.py) 0 1")],
)
def test_a_selection_may_match_one_side_of_a_comparison(workspace, focus, side, line):
    make_index(workspace / "a", [Row(["gone"])])
    make_index(workspace / "b", [Row(["added"])])
    result = workspace.run("conv", "--to", "folded", "--base", "a", "b", "--focus", focus)
    assert result.stdout == line + "\n" and f"only the {side} has" in result.stderr


def test_a_recording_that_counts_twice_is_pointed_out(workspace):
    shutil.copy(make_index(workspace / "a", [Row(["work"])]), workspace / "copy")
    assert "a and copy hold the same" in workspace.run("conv", "--to", "top", "a", "copy").stderr


def test_an_input_without_a_start_does_not_shift_the_others(workspace):
    make_index(workspace / "damaged", [Row(["lost"], 100)], start_s=0)
    make_index(workspace / "sound", ROWS)
    assert leaves(workspace, "damaged", "sound", "--from", 1) == {"inflate": 100}


def test_a_renamed_thread_stays_one_thread(workspace):
    make_index(workspace / "a", [Row(["old"], thread=(100, 101, "first"))], start_s=1000)
    make_index(workspace / "b", [Row(["new"], thread=(100, 101, "second"))], start_s=1001)
    stacks = workspace.run("conv", "--to", "stacks", "a", "b").stdout
    assert stacks.endswith('\n\nThread, running, holds the GIL: 101 "second"\n    new (app.py:1)\n')
    assert "first" not in stacks


def test_stacks_tells_the_age_of_a_selected_stack(workspace):
    make_index(workspace / "run.symraw", ROWS)
    stacks = workspace.run("conv", "--to", "stacks", "--focus", "early").stdout
    assert "(last seen at 1.00s)" in stacks


def test_an_unfinished_file_leaves_no_index(workspace, raws):
    shutil.copy(raws[0], workspace / "run.000001.raw.part")
    assert leaves(workspace, "run.000001.raw.part")["spin"]
    assert os.listdir(workspace.path) == ["run.000001.raw.part"]


def test_inputs_merge_across_load_addresses(workspace, raws):
    folded = workspace.run("conv", "--to", "folded", "--no-lines", *raws).stdout
    [stack] = Profile.parse(folded).having("inner", "spin")
    assert stack.count == pytest.approx(sum(leaves(workspace, raw)["spin"] for raw in raws), abs=5)


def test_a_thousand_inputs_need_few_descriptors(workspace):
    first = make_index(workspace / "0.symraw", [Row(["work"])])
    for number in range(1, 1000):
        shutil.copy(first, workspace / f"{number}.symraw")
    merged = workspace.run("sh", "-c", "ulimit -n 32; conv --to folded *.symraw").stdout
    assert merged == "work (app.py:1) 1000\n"


def test_the_index_beside_a_raw_file_is_used_only_if_it_matches(workspace, raws):
    shutil.copy(raws[0], workspace / "run.raw")
    first = leaves(workspace)
    made = (workspace / "run.symraw").stat().st_ino
    assert leaves(workspace) == leaves(workspace, "./run.raw", "run.symraw") == first
    assert (workspace / "run.symraw").stat().st_ino == made

    shutil.copy(raws[1], workspace / "run.raw")
    refusal = workspace.run("conv", "--to", "top", "--symbols", "run.symraw", status=1)
    assert "made from another recording" in refusal.stderr
    assert leaves(workspace) == leaves(workspace, raws[1])


def test_a_read_only_folder_and_a_pipe_leave_nothing_behind(workspace, user, raws):
    workspace.run("mkdir", "tmp", "closed")
    (workspace / "closed/run.raw").write_bytes(raws[0].read_bytes())
    (workspace / "closed").chmod(0o555)
    env = {"TMPDIR": str(workspace / "tmp")}
    with raws[0].open("rb") as raw:
        assert leaves(workspace, "closed/run.raw", env=env) == leaves(
            workspace, "-", stdin=raw, env=env
        )
    assert not os.listdir(workspace / "tmp")
    (workspace / "closed").chmod(0o755)


def test_an_interrupted_run_leaves_the_old_output(workspace):
    (workspace / "out").write_text("old")
    (workspace / "tmp").mkdir()
    env = {"TMPDIR": str(workspace / "tmp")}
    conv = workspace.start("conv", "--to", "top", "-o", "out", "-", stdin=subprocess.PIPE, env=env)
    wait_until(lambda: list((workspace / "tmp").glob("*/*")), "conv to read")
    conv.terminate()
    assert conv.wait() == -signal.SIGTERM
    assert sorted(path.name for path in workspace.path.rglob("*")) == ["out", "tmp"]
    assert (workspace / "out").read_text() == "old"


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("--to top absent", 1, "cannot open absent: No such file"),
        ("--to top empty", 1, "empty is empty"),
        ("--to top notes", 1, "notes is not a rawprof recording"),
        ("--to top /dev/zero", 1, "/dev/zero is not a rawprof recording"),
        ("--to top .", 1, ". is not a regular file"),
        ("--to top cut.symraw", 1, "cut.symraw is damaged or cut short"),
        ("--to top -o run.symraw", 1, "will not write over the input run.symraw"),
        ("--to top -o no/where", 1, "cannot write no/where"),
        ("--to top -o /dev/full", 1, "No space left"),
        ("--lines", 2, "use --to lines"),
        ("--limit 0", 2, "--limit takes a number"),
        ("--to pprof --limit 3", 2, "--limit works with tables"),
        ("--to top --sort name", 2, "self or total"),
        ("--hide (", 2, "--hide"),
        ("--own absent", 1, "no sampled code is in --own absent; the recorded packages are"),
        ("--to flamgraph", 2, "did you mean --to flamegraph?"),
        ("--to raw", 2, "did you mean --to folded?"),
        ("--to top --gil", 2, "use --mode gil"),
        ("--to top --fokus x", 2, "did you mean --focus?"),
        ("--to top --mode idle", 2, "cpu, wall, gil, task, peak, leaks or allocated"),
        ("--to top --focus (", 2, "--focus"),
        ("--to top --from 2 --until 1", 2, "--until must be later"),
        ("--to gecko --base run.symraw", 2, "--base works with"),
        ("--to folded --follow", 2, "--follow works with"),
    ],
)
def test_refusals_are_one_line_and_change_nothing(workspace, words, status, message):
    index = make_index(workspace / "run.symraw", ROWS).read_bytes()
    files = {"run.symraw": index, "cut.symraw": index[:5000], "empty": b"", "notes": b"notes\n" * 9}
    for name, content in files.items():
        (workspace / name).write_bytes(content)
    [line] = workspace.run("conv", *words.split(), status=status).stderr.splitlines()
    assert message in line
    assert {path.name: path.read_bytes() for path in workspace.path.iterdir()} == files


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("PRAGMA user_version = 2", "has index version 2"),
        ("PRAGMA application_id = 1", "not a rawprof index"),
        ("UPDATE stacks SET parent_id = id", "bad parent_id"),
        ("UPDATE samples SET stack_id = 999", "bad stack_id"),
        ("UPDATE samples SET cpu_ns = -1", "bad cpu_ns"),
        ("UPDATE recording SET period_ns = 0", "bad period_ns"),
        ("DELETE FROM frames", "bad location_id"),
        (
            "DROP TABLE warnings; CREATE VIEW warnings AS WITH RECURSIVE forever (message) AS "
            "(SELECT 1 UNION ALL SELECT message FROM forever) SELECT * FROM forever",
            "is damaged",
        ),
    ],
)
def test_an_index_is_not_trusted(workspace, change, message):
    with contextlib.closing(sqlite3.connect(make_index(workspace / "run.symraw", ROWS))) as index:
        index.executescript(change)
    assert message in workspace.run("conv", "--to", "folded", status=1).stderr


def test_random_damage_to_an_index_is_survived(workspace):
    whole = make_index(workspace / "run.symraw", ROWS).read_bytes()
    used = [offset for offset, byte in enumerate(whole) if byte and offset > 4096]
    chance = random.Random(1)
    statuses = set()
    for _ in range(100):
        damaged = bytearray(whole)
        for offset in chance.sample(used, 2):
            damaged[offset] = chance.randrange(256)
        (workspace / "run.symraw").write_bytes(damaged)
        statuses.add(workspace.run("conv", "--to", "pprof", "-o", "out", status=None).returncode)
    assert statuses == {0, 1}
