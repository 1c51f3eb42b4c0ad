"""The index, and symb's ways of making one."""

import os
import re
import sqlite3
import stat
from contextlib import closing

import pytest

from harness import CHECKOUT, WORKLOADS

PROGRAM = """\
import time
def recurse(n):
    if n:
        return recurse(n - 1)
    end = time.monotonic() + 2.2
    while time.monotonic() < end: sum(range(9999))
recurse(3)
"""
TOTALS = "SELECT count(*), total(cpu_ns), total(wall_ns) FROM samples"


def query(index, sql):
    with closing(sqlite3.connect(index)) as database:
        return database.execute(sql).fetchall()


@pytest.fixture(scope="module")
def recording(module_workspace, find_python):
    (module_workspace / "app.py").write_text(PROGRAM)
    return module_workspace.record(find_python("3.12"), "app.py", rate=200, flags=("--tag", "a=b"))


def test_views_agree_with_the_samples(recording):
    [(_, cpu, _)] = query(recording.index, TOTALS)
    assert cpu > 0
    for view in ("stack_times", "thread_times", "process_times", "tag_times"):
        assert query(recording.index, f"SELECT sum(cpu_ns) FROM {view}") == [(cpu,)]
    assert query(recording.index, "SELECT sum(self_cpu_ns) FROM function_times") == [(cpu,)]
    [(total,)] = query(
        recording.index, "SELECT total_cpu_ns FROM function_times WHERE name = 'recurse'"
    )
    assert cpu / 2 < total <= cpu
    lines = "SELECT line FROM line_times WHERE name = 'recurse' AND total_cpu_ns > 0.5 * {}"
    assert sorted(query(recording.index, lines.format(cpu))) == [(4,), (6,)]
    callers = "SELECT caller FROM python_call_times WHERE callee = 'recurse' ORDER BY caller"
    assert query(recording.index, callers) == [("<module>",), ("recurse",)]
    assert query(recording.index, "PRAGMA foreign_key_check") == []


def test_documented_queries_answer(recording):
    examples = re.findall(r"```sql\n(.*?)```", (CHECKOUT / "docs/index.md").read_text(), re.S)
    assert len(examples) >= 5
    for example in examples:
        assert query(recording.index, example), example


def test_same_input_same_index(workspace, recording):
    with recording.raw.open("rb") as raw:
        workspace.run("symb", "-", "-j", 1, stdin=raw)
    assert (workspace / "run.symraw").read_bytes() == recording.index.read_bytes()
    assert stat.S_IMODE(recording.index.stat().st_mode) == 0o600
    piped = workspace.run("symb", recording.raw, "--symbols", "-", text=False).stdout
    (workspace / "piped").write_bytes(piped)
    assert query(workspace / "piped", TOTALS) == query(recording.index, TOTALS)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["absent.raw"], 1, "cannot open absent.raw: No such file"),
        (["empty"], 1, "empty is empty"),
        (["notes"], 1, "notes is not a rawprof recording"),
        (["--symbols", "run.raw"], 1, "over its own recording"),
        (["--symbols", "notes"], 1, "will not replace notes"),
        (["--symbols", "no/where"], 1, "cannot write no/where"),
        (["--symbols", "/dev/full"], 1, "No space left"),
        (["--exe", "fifo"], 1, "fifo is not a regular file"),
        (["--search", "notes"], 2, "--search takes a folder"),
        (["-j", "0"], 2, "--jobs takes a number"),
        (["--chunks", "--serve"], 2, "only one of"),
        (["--bogus"], 2, "there is no option --bogus"),
    ],
)
def test_refusals_change_nothing(workspace, recording, arguments, status, message):
    files = {"run.raw": recording.raw.read_bytes(), "empty": b"", "notes": b"my notes\n" * 20}
    for name, content in files.items():
        (workspace / name).write_bytes(content)
    os.mkfifo(workspace / "fifo")
    [line] = workspace.run("symb", *arguments, status=status).stderr.splitlines()
    assert message in line
    assert {p.name: p.read_bytes() for p in workspace.path.iterdir() if p.is_file()} == files


@pytest.mark.parametrize("harm", ["cut", "changed"])
def test_damage_keeps_the_sound_samples(workspace, recording, harm):
    listing = workspace.run("symb", "--chunks", recording.raw).stdout
    offset = int(re.findall(r"^SMPL offset=(\d+)", listing, re.M)[-1])
    raw = bytearray(recording.raw.read_bytes())
    raw[offset + 30] ^= 1
    (workspace / "run.raw").write_bytes(raw[: offset + 30] if harm == "cut" else raw)
    assert f"offset {offset}" in workspace.run("symb").stderr
    index = workspace / "run.symraw"
    assert f"offset {offset}" in query(index, "SELECT message FROM warnings")[0][0]
    assert query(index, "SELECT finished FROM recording") == [(harm == "changed",)]
    kept, whole = (query(path, "SELECT * FROM samples") for path in (index, recording.index))
    assert 0 < len(kept) < len(whole)
    assert kept == whole[: len(kept)]


def test_serve_reads_each_binary_once(workspace):
    program = workspace.compile(WORKLOADS / "inlined.c")
    workspace.record(program)
    server = workspace.start("symb", "--serve", stdin=-1)

    def ask(raw, index):
        server.stdin.write(f"{raw}\0{index}\0")
        server.stdin.flush()
        return server.stdout.readline()

    assert ask("run.raw", "first") == "ok\n"
    program.unlink()
    assert ask("line\nbreak", "none").startswith(r"error cannot open line\x0abreak")
    assert ask("run.raw", "second") == "ok\n"
    assert query(workspace / "second", "SELECT 1 FROM functions WHERE name = 'middle'")
    assert (workspace / "first").read_bytes() == (workspace / "second").read_bytes()
    server.stdin.close()
    assert server.wait() == 0


@pytest.mark.parametrize("source", ["run.raw", "-"])
def test_follow_gives_each_sample_once(workspace, recording, source):
    listing = workspace.run("symb", "--chunks", recording.raw).stdout
    ends = [int(a) + int(b) for a, b in re.findall(r"^SMPL offset=(\d+) size=(\d+)", listing, re.M)]
    raw = recording.raw.read_bytes()
    rows = "SELECT time_ns, wall_ns, cpu_ns, state FROM samples"
    with (workspace / "run.raw").open("wb") as file:
        follower = workspace.start("symb", source, "--follow", ".", stdin=-1)
        sink = follower.stdin.buffer if source == "-" else file
        sink.write(raw[: ends[0]])
        sink.flush()
        samples = query(workspace / follower.stdout.readline().strip(), rows)
        assert samples
        sink.write(raw[ends[0] :])
        sink.flush()
        for path in follower.stdout:
            samples += query(workspace / path.strip(), rows)
    assert follower.wait() == 0
    assert samples == query(recording.index, rows)


def test_follow_ends_when_nobody_reads(workspace):
    (workspace / "run.raw").touch()
    follower = workspace.start("symb", "--follow", ".")
    follower.stdout.close()
    assert follower.wait(60) == 0
