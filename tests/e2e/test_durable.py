"""Files stay readable: those of every release, and damaged ones as far as they are sound."""

import contextlib
import random
import re
import resource
import shutil
import sqlite3
import struct
import zlib

import pytest

from harness import CHECKOUT, Profile

RELEASED = CHECKOUT / "tests/released"
RAW = (RELEASED / "v1.raw").read_bytes()
PYTHON_VIEW = ("--to", "folded", "--mode", "wall", "--frames", "python", "--threads")
SAMPLES = """
    SELECT tid, time_ns, wall_ns, cpu_ns, state, (
        SELECT group_concat(name || ':' || ifnull(line, ''), ';') FROM (
            SELECT name, line FROM stack_frames JOIN functions ON functions.id = function_id
            WHERE stack_frames.stack_id = samples.stack_id ORDER BY height))
    FROM samples JOIN threads ON threads.id = thread_id"""


def query(index, sql):
    with contextlib.closing(sqlite3.connect(f"{index.as_uri()}?mode=ro", uri=True)) as database:
        return database.execute(sql).fetchall()


@pytest.mark.parametrize("raw", sorted(RELEASED.glob("*.raw")), ids=lambda path: path.name)
def test_a_released_raw_file_converts(workspace, raw):
    # Its native names depend on the binaries at hand.
    folded = workspace.run("conv", *PYTHON_VIEW, shutil.copy(raw, workspace.path)).stdout
    assert folded == raw.with_suffix(".python.folded").read_text()


@pytest.mark.parametrize("index", sorted(RELEASED.glob("*.symraw")), ids=lambda path: path.name)
def test_a_released_index_converts(workspace, index):
    folded = workspace.run("conv", "--to", "folded", "--frames", "all", index).stdout
    assert folded == index.with_suffix(".all.folded").read_text()
    tagged = workspace.run("conv", *PYTHON_VIEW, "--tag", "release=first", index).stdout
    assert tagged == index.with_suffix(".python.folded").read_text()


def test_views_keep_their_released_columns(workspace):
    workspace.run("symb", RELEASED / "v1.raw", "--symbols", "new")
    columns = "SELECT t.name, c.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c"
    assert set(query(workspace / "new", columns)) >= set(query(RELEASED / "v1.symraw", columns))


def test_a_newer_raw_file_is_refused_by_name(workspace):
    header = RAW[:8] + struct.pack("<I", 3)
    (workspace / "run.raw").write_bytes(header + struct.pack("<I", zlib.crc32(header)) + RAW[16:])
    for command in (["symb"], ["conv", "--to", "top"]):
        [line] = workspace.run(*command, status=1).stderr.splitlines()
        assert re.search(r"run\.raw .*version 3", line)


@pytest.mark.parametrize("count", [60, pytest.param(len(RAW), marks=pytest.mark.slow, id="all")])
@pytest.mark.parametrize("harm", ["cut", "changed"])
def test_damage_anywhere_gives_sound_samples_only(workspace, harm, count):
    server = workspace.start("symb", "--serve", stdin=-1, stderr=-3)

    def read(data):
        (workspace / "run.raw").write_bytes(data)
        server.stdin.write("run.raw\0run.symraw\0")
        server.stdin.flush()
        if server.stdout.readline() != "ok\n":
            return None, None
        warnings = query(workspace / "run.symraw", "SELECT group_concat(message) FROM warnings")
        return set(query(workspace / "run.symraw", SAMPLES)), warnings[0][0]

    whole, _ = read(RAW)
    listing = workspace.run("symb", "--chunks").stdout
    chunks = [(tag, int(at)) for tag, at in re.findall(r"^(\w{4}) offset=(\d+)", listing, re.M)]
    first_samples_end = chunks[[tag for tag, _ in chunks].index("SMPL") + 1][1]
    chance = random.Random(count)
    for offset in chance.sample(range(len(RAW)), count):
        changed = RAW[:offset] + bytes([RAW[offset] ^ chance.randrange(1, 256)]) + RAW[offset + 1 :]
        samples, warnings = read(RAW[:offset] if harm == "cut" else changed)
        if offset >= first_samples_end:
            assert samples, offset
        if samples is not None:
            assert samples <= whole, offset
            assert re.search(r"offset \d+", warnings), offset


def test_a_cut_file_converts_with_a_warning(workspace):
    (workspace / "run.raw").write_bytes(RAW[:-100])
    for _ in ("makes the index", "finds the index"):
        result = workspace.run("conv", *PYTHON_VIEW)
        assert re.search(r"warning: run\.raw: .*offset \d+", result.stderr)
        assert Profile.parse(result.stdout).having("py_inner")


@pytest.mark.parametrize("command", ["symb --symbols old", "conv --to speedscope -o old index"])
def test_a_full_disk_destroys_no_earlier_output(workspace, command):
    for name, source in (("run.raw", "v1.raw"), ("index", "v1.symraw")):
        shutil.copy(RELEASED / source, workspace / name)
    earlier = (workspace / "index").read_bytes() if "symb " in command else b"{}"
    (workspace / "old").write_bytes(earlier)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    assert "cannot write" in workspace.run(*command.split(), status=1, preexec_fn=limit).stderr
    assert (workspace / "old").read_bytes() == earlier
    assert len(list(workspace.path.iterdir())) == 3
