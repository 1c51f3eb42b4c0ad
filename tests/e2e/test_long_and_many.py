"""The quick ways through long recordings and through many give what the plain ways do."""

import os
import random
import shutil
import signal
import sqlite3
from contextlib import closing

import pytest

from harness import CHECKOUT, WORKLOADS, wait_until
from harness.places import BIN

# Threads, tags, waits, tasks and a stall.
PROGRAM = """\
import asyncio, queue, threading, time
import rawprof
def answer():
    return sorted(str(number) for number in range(5000))
def help_out():
    with rawprof.tag(role="helper"):
        for _ in range(100):
            answer()
    queue.Queue().get()
async def serve():
    for number in range(120):
        with rawprof.tag(parity=number % 2):
            answer()
        if number == 60:
            time.sleep(0.5)
        await asyncio.sleep(0.003)
threading.Thread(target=help_out, name="helper", daemon=True).start()
asyncio.run(serve())
"""
QUESTIONS = [
    "summary",
    "summary --mode wall",
    "summary --thread MainThread --frames all",
    "stalls",
    "stalls --tag parity=0 --frames own",
    "stalls --mode gil --threads",
    "top",
    "top --mode wall --focus answer",
    "top --base run.symraw",
    "lines",
    "tree --mode wall",
    "callers --ignore help_out",
    "folded --threads --processes --mode gil",
    "flamegraph --tag role=helper",
    "pprof",
]


def edit(index, sql):
    with closing(sqlite3.connect(index)) as database:
        database.executescript(sql)


def ask(workspace, question):
    result = workspace.run("conv", "--to", *question.split(), "run.symraw", text=False)
    return result.stdout, result.stderr


def answer_both_ways(workspace, questions):
    """Each way has an index in which the other cannot work."""
    index = workspace / "run.symraw"
    whole = index.read_bytes()
    with closing(sqlite3.connect(index)) as database:
        [(trigger,)] = database.execute("SELECT sql FROM sqlite_master WHERE name LIKE '%_update'")
    edit(index, f"DROP TRIGGER void_sums_on_update; UPDATE samples SET stack_id = 0; {trigger}")
    from_sums = [ask(workspace, question) for question in questions]
    index.write_bytes(whole)
    edit(index, "DROP TABLE sample_sums; DROP TABLE sample_times")
    for question, answer in zip(questions, from_sums, strict=True):
        assert ask(workspace, question) == answer, question
    return {question: text for question, (text, _) in zip(questions, from_sums, strict=True)}


def make_recording(workspace, samples, stacks):
    with (workspace / "run.raw").open("wb") as raw:
        workspace.run(BIN / "make_recording", samples, stacks, stdout=raw)


@pytest.fixture(scope="module")
def recording(module_workspace, find_python):
    (module_workspace / "app.py").write_text(PROGRAM)
    package = {"PYTHONPATH": str(CHECKOUT / "recorder/module")}
    return module_workspace.record(find_python("3.12"), "app.py", env=package)


@pytest.fixture
def index(workspace, recording):
    return shutil.copy(recording.index, workspace / "run.symraw")


def test_the_sums_and_the_samples_give_the_same_answers(workspace, index):
    assert b"app.py:15" in answer_both_ways(workspace, QUESTIONS)["stalls"]


# The second has several epochs, and more sums than symb holds at once.
@pytest.mark.parametrize(
    ("samples", "stacks"),
    [(100_000, 3000), pytest.param(2_200_000, 200_000, marks=pytest.mark.slow)],
)
def test_a_long_recording_loses_no_sample(workspace, samples, stacks):
    make_recording(workspace, samples, stacks)
    workspace.run("symb")
    first = (workspace / "run.symraw").read_bytes()
    workspace.run("symb")
    assert (workspace / "run.symraw").read_bytes() == first
    answers = answer_both_ways(workspace, ["summary", "pprof", "folded --mode wall"])
    lines = answers["folded --mode wall"].splitlines()
    assert sum(int(line.split()[-1]) for line in lines) == samples


def test_a_write_that_fails_amid_the_samples_is_reported(workspace):
    make_recording(workspace, 400_000, 100)
    result = workspace.run("sh", "-c", "ulimit -f 2000; exec symb", status=1)
    assert "cannot write run.symraw" in result.stderr
    assert os.listdir(workspace.path) == ["run.raw"]


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE samples SET wall_ns = wall_ns * 2",
        "DELETE FROM samples WHERE rowid % 2 AND rowid < (SELECT max(rowid) FROM samples)",
        "REPLACE INTO samples (rowid, thread_id, time_ns, wall_ns, cpu_ns, state, stack_id,"
        " tag_set_id) VALUES (1, 1, 0, 1e9, 0, 1, 1, 0)",
        "CREATE TABLE new AS SELECT * FROM samples; UPDATE new SET wall_ns = wall_ns * 2;"
        " DROP TABLE samples; CREATE TABLE samples AS SELECT * FROM new",
    ],
    ids=["update", "delete", "replace", "new table"],
)
def test_conv_sees_an_edit_of_the_samples(workspace, index, change):
    def periods():
        lines = ask(workspace, "folded --mode wall")[0].splitlines()
        return sum(int(line.split()[-1]) for line in lines)

    before = periods()
    edit(index, change)
    with closing(sqlite3.connect(index)) as database:
        [(wall_ms,)] = database.execute("SELECT sum(wall_ns) / 1e6 FROM samples")
    assert before != periods() == pytest.approx(wall_ms, abs=1)


@pytest.mark.parametrize(("table", "column"), [("sample_sums", "sums"), ("sample_times", "times")])
def test_packed_samples_are_not_trusted(workspace, index, table, column):
    with closing(sqlite3.connect(index)) as database:
        [(whole,)] = database.execute(f"SELECT {column} FROM {table}")

    def convert(blob):
        edit(index, f"UPDATE {table} SET {column} = x'{blob.hex()}'")
        return workspace.run("conv", "run.symraw", status=None)

    for blob in (b"", whole[:-1], b"\xff" * len(whole)):
        assert f"is damaged: table {table}" in convert(blob).stderr
    chance = random.Random(1)
    for _ in range(10):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.randrange(256)
        assert convert(damaged).returncode in (0, 1)


@pytest.fixture
def fleet(workspace):
    """More files than symb takes at once, from a program that is in no other recording."""
    program = workspace.compile(WORKLOADS / "inlined.c")
    original = workspace.record(program, flags=("--capture", "stop"), output="original").raw
    workspace.run(BIN / "multiply_recording", original, "--files", 20)
    return sorted(path.name for path in workspace.path.glob("host*.raw"))


def test_many_files_are_indexed_at_once_as_they_are_one_by_one(workspace, fleet):
    cut = workspace / fleet[7]
    cut.write_bytes(cut.read_bytes()[:30])
    merged = workspace.run("conv", "--to", "folded", "--mode", "wall", *fleet)
    assert fleet[7] in merged.stderr and "spin" in merged.stdout
    assert len(list(workspace.path.glob("*.symraw"))) == len(fleet) - 1

    requests = "".join(f"{name}\0{name}.alone\0" for name in fleet)
    replies = workspace.run("symb", "--serve", "-j", 1, input=requests).stdout.splitlines()
    assert [reply == "ok" for reply in replies] == [name != fleet[7] for name in fleet]
    for alone in workspace.path.glob("*.alone"):
        assert alone.read_bytes() == alone.with_suffix("").with_suffix(".symraw").read_bytes()

    one_core = ("taskset", "-c", min(os.sched_getaffinity(0)))
    plain = workspace.run(*one_core, "conv", "--to", "folded", "--mode", "wall", *fleet[::-1])
    assert plain.stdout == merged.stdout


def test_many_raw_files_need_few_descriptors(workspace, fleet):
    merged = workspace.run("sh", "-c", "ulimit -n 32; conv --to folded host*.raw")
    assert "spin" in merged.stdout and not merged.stderr
    assert len(list(workspace.path.glob("*.symraw"))) == len(fleet)


def test_an_interrupted_symb_leaves_no_unfinished_index(workspace, recording):
    symb = workspace.start("symb", "-", stdin=-1)
    wait_until(lambda: os.listdir(workspace.path), "symb to start its index")
    # More than a pipe holds, so symb is reading by the time that this returns.
    symb.stdin.buffer.write(recording.raw.read_bytes() + bytes(1 << 20))
    symb.terminate()
    assert symb.wait() == -signal.SIGTERM
    assert not os.listdir(workspace.path)
