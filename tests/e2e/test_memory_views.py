"""conv's answers about memory, on indexes whose allocations are known exactly."""

import contextlib
import json
import math
import random
import re
import sqlite3

import pytest

from harness import Recording
from harness.made_index import MALLOC, MMAP, WAITING, Block, Code, Row, make_index, native
from pprof_reader import Pprof

MB = 1_000_000
CHILD = (200, 200, "worker")
RUN = [Row(["main"], 1000)]
SOURCE = {5: "cache.append(row)", 7: "table = load()", 9: "text = render()"}
REMEMBER, LOAD, RENDER = Code("remember", 5), Code("load", 7), Code("render", 9)
# The peak is 360 MB, from 400 ms until 500 ms.
BLOCKS = [
    Block(["main", REMEMBER], 10 * MB, 100, tags={"route": "a"}),
    Block(["main", REMEMBER], 20 * MB, 650, 900, tags={"route": "b"}),
    Block(["main", REMEMBER], 40 * MB, 700),
    Block(["main", LOAD, native("inflate")], 300 * MB, 300, 500, allocator=MALLOC),
    Block(["main", RENDER], 50 * MB, 400, 600, thread=CHILD),
    *(Block(["main", RENDER], 100 * MB, ms, ms + 5) for ms in (10, 200, 800, 820, 840)),
]
RESIDENT = [(100, 0, 20 * MB), (100, 400, 340 * MB), (200, 400, 60 * MB), (100, 600, 90 * MB)]


def made(workspace, name="run", rows=RUN, blocks=BLOCKS, resident=RESIDENT, **details):
    recording = Recording(workspace, None)
    path = workspace / f"{name}.symraw"
    recording.index = make_index(
        path, rows, blocks=blocks, resident=resident, source=SOURCE, **details
    )
    return recording


@pytest.fixture(scope="module")
def run(module_workspace):
    return made(module_workspace)


def text(recording, to, *flags):
    return recording.convert(to, *flags).decode()


def megabytes(recording, *flags):
    leaves = recording.folded("--frames", "python", *flags).leaves()
    return {name: count / MB for name, count in leaves.items()}


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--mode peak", {"remember": 10, "load": 300, "render": 50}),
        ("--mode leaks", {"remember": 50}),
        ("--mode allocated", {"remember": 70, "load": 300, "render": 550}),
        # What is older counts at the peak of a range, and in neither of its other measures.
        ("--mode peak --from 0.6", {"remember": 70, "render": 100}),
        ("--mode leaks --from 0.6 --until 0.85", {"remember": 60}),
        ("--mode leaks --from 0.25 --until 0.45", {"load": 300, "render": 50}),
        ("--mode allocated --from 0.6 --until 0.81", {"remember": 60, "render": 100}),
        ("--mode peak --pid 100", {"remember": 10, "load": 300}),
        ("--mode peak --thread worker", {"render": 50}),
        ("--mode allocated --tag route=b", {"remember": 20}),
        ("--mode peak --focus remember", {"remember": 70}),
        ("--mode peak --ignore load", {"remember": 70, "render": 100}),
        ("--mode leaks --hide remember", {"main": 50}),
    ],
)
def test_what_each_mode_counts(run, flags, expected):
    assert megabytes(run, *flags.split()) == expected


def test_a_process_that_ends_within_a_range_leaks_nothing_there(workspace):
    child = Block([RENDER], 50 * MB, 200, 400, thread=CHILD, exits=True)
    run = made(workspace, blocks=[Block([REMEMBER], 10 * MB, 100), child])
    assert megabytes(run, "--mode", "leaks", "--until", "0.9") == {"remember": 10}
    for until in ("0.3", "1", "5"):
        assert megabytes(run, "--mode", "leaks", "--until", until) == {"remember": 10, "render": 50}


def test_no_figure_is_given_without_a_sample(run):
    for mode, words in [("leaks", "No sample of memory left"), ("peak", "the end: nothing that")]:
        assert words in text(run, "summary", "--mode", mode, "--focus", "load")


def test_roots(run):
    stacks = run.folded("--mode", "peak", "--processes", "--threads").having("render")
    assert [stack.frames[1].text for stack in stacks] == ["thread (200): worker"]


def test_the_views_of_sql_agree(run):
    columns = "peak_bytes, leaked_bytes, allocated_bytes"
    rows = run.query(f"SELECT name, line, {columns} FROM python_line_bytes ORDER BY line")
    assert rows == [
        ("remember", 5, 10 * MB, 50 * MB, 70 * MB),
        ("load", 7, 300 * MB, 0, 300 * MB),
        ("render", 9, 50 * MB, 0, 550 * MB),
    ]
    assert run.query("SELECT time_ns, max(bytes) FROM heap_sizes") == [(400_000_000, 360 * MB)]


def test_the_summary_of_a_mode(run):
    summary = text(run, "summary", "--mode", "peak")
    assert "360MB +-0 of memory at the peak (400ms), from 3 samples" in summary
    assert "explains 90% of the resident peak, which is 400MB" in summary
    assert re.search(r"300MB +\+-0  app.py:7  table = load\(\)\n +83% of it in load", summary)
    assert re.search(r"Left at the end: 50.0MB \+-0\n50.0MB +\+-0  app.py:5", summary)
    assert "explains" not in text(run, "summary", "--mode", "peak", "--focus", "load")


def test_the_summary_of_time_answers_both_questions(run):
    summary = text(run, "summary")
    assert "400MB resident at the peak, summed over 2 processes; the largest 340MB" in summary
    assert re.search(r"Heap at its peak: 360MB \+-0, or 90% .*\n +300MB .*app.py:7", summary)
    assert "Hottest lines" in summary and "--mode peak" in summary


@pytest.mark.parametrize("mode", ["cpu", "peak"])
def test_a_summary_fits_the_screen(workspace, mode):
    lines = [Code(f"function_{n}", n + 1) for n in range(30)]
    blocks = [Block([line], 10 * MB, n, size=99) for n, line in enumerate(lines)]
    ending = {"counters": [("killed", 1), ("oom_kills", 1)], "resident": [(100, 0, 400 * MB)]}
    crowded = made(workspace, rows=[Row([line], 100) for line in lines], blocks=blocks, **ending)
    screen = text(crowded, "summary", "--mode", mode).splitlines()
    assert len(screen) <= 22 and max(map(len, screen)) <= 80
    assert "It was killed for lack of memory." in screen


def test_remarks_and_waits_fit_beside_the_memory(workspace):
    rows = [Row([LOAD], 10)] * 5 + [Row([RENDER], 10, state=WAITING)] * 5
    blocks = [Block([line], 10 * MB, 1) for line in (REMEMBER, LOAD, RENDER)]
    ending = {"counters": [("killed", 1), ("oom_kills", 1)], "resident": [(100, 0, 400 * MB)]}
    summary = text(made(workspace, rows=rows, blocks=blocks, **ending), "summary")
    assert "Hottest lines" in summary and "Longest waits" in summary and "rough" in summary
    assert len(summary.splitlines()) <= 24


@pytest.mark.parametrize(
    ("to", "pattern"),
    [
        ("lines", r"300MB +300MB +300MB +\+-0 +7  table = load"),
        ("tree", r"83% +300MB +\+-0 +load \(app.py:7\)"),
        ("callers", r"83% +300MB +\+-0  inflate"),
        ("top", r" 0 +0.0 +300MB +83.3 +0 +300MB +\+-0  load"),
        ("stacks", r"300MB \+-0 \(83%\)\n +inflate .*\n +load \(app.py:7\)\n +main"),
        ("stalls", r"Where\n +300ms +300MB +200ms +100  load \(app.py:7\)\n.* 50.0MB"),
        ("flamegraph", r"<title>load \(app.py:7\)\n300MB \+-0<"),
    ],
)
def test_each_view_has_bytes_and_their_error(run, to, pattern):
    assert re.search(pattern, text(run, to, "--mode", "peak"))


def test_mappings_that_cannot_all_be_resident_are_pointed_out(workspace):
    run = made(workspace, blocks=[*BLOCKS, Block(["main", RENDER], 900 * MB, 0, allocator=MMAP)])
    summary = text(run, "summary", "--mode", "peak")
    assert (
        "At most 400MB was resident. 900MB is mapped, perhaps untouched: try --no-mmap" in summary
    )
    assert "text = render()  (mapped)" in summary
    assert "--mode peak --no-mmap" in text(run, "summary")
    assert "explains 90%" in text(run, "summary", "--mode", "peak", "--no-mmap")


def test_pprof_has_the_types_of_a_heap_profile(workspace):
    small = Block(["main", REMEMBER], 2 * MB, 10, size=100)
    run = made(workspace, blocks=[*BLOCKS, small])
    for mode, default, in_use in [
        ("peak", "inuse_space", 362),
        ("leaks", "inuse_space", 52),
        ("allocated", "alloc_space", 52),
    ]:
        profile = Pprof(run.convert("pprof", "--mode", mode))
        assert profile.default_type == default
        assert profile.total("inuse_space") == in_use * MB
        assert profile.total("alloc_space") == 922 * MB
        assert profile.total("alloc_objects") == len(BLOCKS) + 20_000


def test_speedscope_and_gecko_count_bytes(run):
    profiles = json.loads(run.convert("speedscope", "--mode", "peak"))["profiles"]
    assert {profile["unit"] for profile in profiles} == {"bytes"}
    assert sorted(sum(profile["weights"]) for profile in profiles) == [50 * MB, 310 * MB]
    gecko = json.loads(run.convert("gecko", "--mode", "peak"))
    assert "a sample is 10.0kB" in gecko["meta"]["product"]
    assert sum(len(thread["samples"]["data"]) for thread in gecko["threads"]) == 36_000


def test_gecko_has_a_counter_for_each_process(run):
    peaks = {}
    for process in json.loads(run.convert("gecko"))["processes"]:
        (counter,) = process["counters"]
        changes = [row[1] for row in counter["sample_groups"][0]["samples"]["data"]]
        assert counter["category"] == "Memory" and sum(changes) == 0
        peak = max(sum(changes[:end]) for end in range(len(changes)))
        peaks[process["threads"][0]["pid"]] = peak
    assert peaks == {100: 340 * MB, 200: 60 * MB}


def test_a_comparison_tells_growth_from_noise(workspace):
    def heap(name, remembered, loaded):
        sites = [REMEMBER] * remembered + [LOAD] * loaded
        return made(workspace, name, blocks=[Block([at], MB, 1, size=64) for at in sites])

    flags = ("--mode", "leaks", "--base", heap("before", 20, 100).index)
    after = heap("after", 120, 110)
    for to in ("summary", "top"):
        table = text(after, to, *flags)
        assert "went from 120MB to 230MB (+110MB +-37MB)" in table
        assert re.search(r"\+100MB .* remember \S+\n", table)
        assert re.search(r"\+10.0MB .* load \S+ ~", table)
    assert "(0 +-43MB) ~\n" in text(after, "summary", "--mode", "leaks", "--base", after.index)
    assert "remember (app.py) 20000000 120000000" in text(after, "folded", *flags)
    assert "from 20.0MB to\n120MB" in text(after, "flamegraph", *flags)
    assert Pprof(after.convert("pprof", *flags)).total("inuse_space") == 110 * MB


def test_the_stated_error_holds_19_times_in_20(workspace):
    """Each function allocates 100 MB in three sizes, and is sampled as the format describes."""
    chance, interval, blocks = random.Random(1), 2 * MB, []
    for function in range(200):
        for size, count in ((50_000, 800), (MB, 40), (10 * MB, 2)):
            odds = 1 - math.exp(-size / interval)
            picks = sum(chance.random() < odds for _ in range(count))
            blocks += [Block([f"f{function}"], round(size / odds), 1, size=size)] * picks
    table = text(made(workspace, blocks=blocks), "top", "--mode", "allocated")
    rows = re.findall(r"^ *([\d.]+)MB .* \+-([\d.]+)MB  f\d", table, re.M)
    assert len(rows) == 200
    assert 180 <= sum(abs(float(total) - 100) <= float(error) for total, error in rows) <= 198


def test_rotated_files_stand_alone_and_add_up(workspace):
    first = [Block([REMEMBER], 10 * MB, 100), Block([LOAD], 30 * MB, 200)]
    second = [Block([REMEMBER], 10 * MB, -900), Block([LOAD], 30 * MB, -800, 500)]
    second.append(Block([RENDER], 5 * MB, 100))
    earlier = made(workspace, "first", blocks=first, resident=[(100, 0, 50 * MB)], start_s=1000)
    later = made(workspace, "second", blocks=second, resident=[(100, 0, 50 * MB)], start_s=1001)
    everything = {"remember": 10, "load": 30, "render": 5}
    assert megabytes(later, "--mode", "peak") == everything
    assert megabytes(later, "--mode", "leaks") == {"remember": 10, "render": 5}
    assert megabytes(later, "--mode", "allocated") == {"render": 5}
    assert megabytes(later, earlier.index, "--mode", "peak") == everything
    assert megabytes(later, earlier.index, "--mode", "allocated") == everything
    assert megabytes(later, earlier.index, "--mode", "leaks") == {"remember": 10, "render": 5}
    across = ("--mode", "leaks", "--from", "0.15", "--until", "1.05")
    assert megabytes(later, earlier.index, *across) == {"load": 30}
    assert re.search(r"30.0MB +>800ms", text(later, "stalls", earlier.index, "--mode", "allocated"))
    assert "50.0MB resident at the peak (0)" in text(later, "summary", earlier.index)


def rising(ms):
    return 50 * MB + ms * 20_000


@pytest.mark.parametrize(
    ("size_at", "counters", "warning"),
    [
        (rising, [], "Memory keeps growing, 114MB in 5.71s"),
        (lambda ms: rising(ms) + ms % 700 * 90_000, [], "Memory keeps growing"),
        (lambda ms: rising(min(ms, 3000)), [], None),
        (lambda ms: rising(ms % 1000 * 9), [], None),
        (lambda ms: rising(9000 * (ms > 5000)), [], None),
        (lambda ms: rising(0), [("killed", 1)], None),
        (lambda ms: rising(0), [("oom_kills", 1)], None),
        (lambda ms: rising(4000 * (ms > 8000)), [("killed", 1)], "It was killed while its"),
        (rising, [("killed", 1), ("oom_kills", 1)], "It was killed for lack of memory"),
    ],
    ids=["leak", "noisy", "warm-up", "sawtooth", "step", "kill", "stranger", "rising", "oom"],
)
def test_when_the_summary_points_to_memory(workspace, size_at, counters, warning):
    sizes = [(100, ms, size_at(ms)) for ms in range(0, 10_000, 50)]
    rows = [Row(["main"], 10_000)]
    run = made(workspace, rows=rows, blocks=[], resident=sizes, counters=counters)
    lines = [line for line in text(run, "summary").splitlines() if "rec --memory" in line]
    assert [line[: len(warning or "")] for line in lines] == [warning] * bool(warning)


def test_a_recording_that_breaks_off_while_memory_grows(workspace):
    run = made(workspace, blocks=[], resident=[(100, 0, 10 * MB), (100, 900, 90 * MB)])
    assert "breaks off" not in text(run, "summary")
    with contextlib.closing(sqlite3.connect(run.index)) as database, database:
        database.execute("UPDATE recording SET finished = 0")
    assert "The recording breaks off while memory grows: rec --memory" in text(run, "summary")
    assert "breaks off" not in text(run, "summary", "--until", "0.95")


def test_what_cannot_be_answered_says_why(workspace):
    made(workspace)
    made(workspace, "plain", blocks=[])
    for words, status, advice in [
        ("plain.symraw", 1, "the recording has no sampled allocations: make it with rec --memory"),
        ("--base plain.symraw", 1, "the base has no sampled allocations"),
        ("--thread nobody", 1, 'the recorded threads are 100 "MainThread", 200 "worker"'),
        ("--focus load --to tree", 0, "none of the selected allocations counts as memory left"),
        ("--follow", 2, "--follow works with time"),
        ("--tasks", 2, "--tasks works with --mode task"),
    ]:
        result = workspace.run("conv", "--mode", "leaks", *words.split(), status=status)
        assert advice in result.stderr


@pytest.mark.parametrize("column", ["size", "bytes"])
def test_a_damaged_allocation_is_refused(workspace, column):
    made(workspace, blocks=[Block(["main"], **{"bytes": 5, "size": 5, column: -1}, start_ms=1)])
    result = workspace.run("conv", "--mode", "peak", status=1)
    assert f"row 1 of table allocations has a bad {column}" in result.stderr
