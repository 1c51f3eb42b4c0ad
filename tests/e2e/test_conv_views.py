"""What the summary and the views say of samples that are known exactly."""

import random
import re

import pytest

from harness.made_index import HOLDS_GIL, RUNNING, WAITING, Code, Row, make_index, native

QUEUED, THROTTLED, NO_SNAPSHOT = 8, 16, 4
STDLIB = "/opt/py/lib/python3.12"
PACKAGES = f"{STDLIB}/site-packages"


def stdlib(file, name):
    return Code(name, 10, f"{STDLIB}/{file}.py")


def package(file, name):
    return Code(name, 20, f"{PACKAGES}/{file}.py")


def spin(stack, ms, **options):
    return [Row(stack, **options) for _ in range(ms // 10)]


MAIN = Code("<module>", 30)
IMPORTLIB = Code("_find_and_load", 1360, "<frozen importlib._bootstrap>")
THREAD = [stdlib("threading", "Thread._bootstrap"), stdlib("threading", "Thread.run")]
WORKER = (100, 101, "worker")
ROWS = [
    *spin([Code("<module>", 1), IMPORTLIB, IMPORTLIB, package("table/__init__", "<module>")], 200),
    *spin(
        [MAIN, Code("load", 5), package("table/csv", "read"), package("table/csv", "split")], 500
    ),
    *spin([MAIN, Code("solve", 9)], 300),
    Row([MAIN, Code("save", 12), stdlib("socket", "SocketIO.readinto")], 400, WAITING),
    Row([*THREAD, stdlib("concurrent/futures/thread", "_worker")], 1400, WAITING, WORKER),
    Row([native("blas_thread_server")], 1400, WAITING, (100, 102, "blas")),
]


@pytest.fixture
def conv(workspace):
    def convert(rows, *flags, **options):
        index = workspace / "run.symraw"
        index.unlink(missing_ok=True)
        make_index(index, rows, **options)
        return workspace.run("conv", *flags).stdout

    return convert


def body(view):
    """The rows of a view, with their cells one space apart."""
    return [" ".join(line.split()) for line in view.splitlines()[4:]]


def test_summary(conv):
    assert conv(ROWS).splitlines() == [
        "python app.py: 1.40s, 3 threads",
        "Running   1.0s, 100 samples: 100% Python",
        "Waiting  400ms: 400ms blocked (not counting 2.8s idle)",
        "Imports take 200ms; the slowest is table, with 200ms.",
        "",
        "Hottest lines",
        "   50%   500ms  app.py:5",
        "                50 samples in load; 100% in read (table)",
        "   30%   300ms  app.py:9",
        "                30 samples in solve",
        "   20%   200ms  app.py:1",
        "                20 samples; 100% in import table",
        "",
        "Longest waits",
        "         400ms  app.py:12",
        "                40 samples in save; waiting for a socket, in SocketIO.readinto",
        "",
        "Next: conv --to lines   (or --to tree, callers, html)",
    ]


def test_summary_fits_one_screen_whatever_it_has_to_say(conv):
    name = "\N{CJK UNIFIED IDEOGRAPH-65E5}" * 90
    loop = [Row([MAIN, step]) for _ in range(20) for step in ("read", "write")]
    rows = [
        *(row for n in range(9) for row in (*loop, Row([MAIN, Code(name, n + 3)], 900, WAITING))),
        *(row for n in range(30) for row in spin([MAIN, Code(name, n + 40, f"/{name}.py")], 300)),
        *spin([MAIN, IMPORTLIB, package(name, "<module>")], 5000),
        Row([MAIN], 9000, RUNNING | QUEUED | NO_SNAPSHOT, cpu_ms=0),
        Row([MAIN], 9000, RUNNING | QUEUED | THROTTLED | NO_SNAPSHOT, cpu_ms=0),
    ]
    lines = conv(rows, "--ignore", "x" * 90, command="python " + name).splitlines()
    assert len(lines) <= 22
    assert max(len(line) + line.count(name[0]) for line in lines) <= 80
    for heading in ("Hottest lines", "Longest waits", "Worst stalls, of 8", "Next: conv ..."):
        assert any(line.startswith(heading) for line in lines), "\n".join(lines)


@pytest.mark.parametrize(
    ("state", "remark"),
    [
        (QUEUED, "waiting for a core: the cores that it may use are busy"),
        (QUEUED | THROTTLED, "throttled by its container's CPU limit"),
    ],
)
def test_a_lack_of_cores_is_mentioned_only_when_large(conv, state, remark):
    def rows(ms):
        return [*spin([MAIN], 1000), Row([MAIN], ms, RUNNING | NO_SNAPSHOT | state, cpu_ms=0)]

    assert "core" not in conv(rows(40))
    assert "It spends 2.0s " in conv(rows(2000)) and remark in conv(rows(2000))
    assert "1.00s Python, 0 native, 2.00s waiting" in conv(rows(2000), "--to=top", "--mode=wall")


def test_the_next_command_works(conv):
    suggestion = conv(ROWS, "--no-lines", "--hide", "split").splitlines()[-1]
    assert suggestion.startswith("Next: conv --hide split --to lines ")


def test_a_built_in_is_not_blamed_for_the_code_that_it_drives(conv):
    line, inner = Code("total", 7), Code("total.<locals>.<genexpr>", 7)
    rows = [*spin([line, native("adder"), inner], 700), *spin([line, native("adder")], 300)]
    assert "; 30% in adder" in conv(rows)
    rows = spin([line, package("table/frame", "apply"), inner], 700)
    assert "100% in apply (table)" in conv(rows)


def test_digits_follow_the_samples(conv):
    assert " 70ms, 7 samples" in conv([Row([MAIN], 10.3)] * 7)
    assert "With only 7 samples this is rough" in conv([Row([MAIN], 10.3)] * 7)
    assert " 1.3s, 123 samples" in conv([Row([MAIN], 10.3)] * 123)
    assert " 12.7s, 12345 samples" in conv([Row([MAIN], 1.03)] * 12345, period_ms=1)


def test_tree_folds_imports_and_says_when_it_is_shortened(conv):
    tree = conv(ROWS, "--to", "tree")
    assert body(tree) == [
        "80% 800ms 80 <module> (app.py:30)",
        "50% 500ms 50 load (app.py:5)",
        "50% 500ms 50 read (table/csv.py:20)",
        "50% 500ms 500ms 50 split (table/csv.py:20)",
        "30% 300ms 300ms 30 solve (app.py:9)",
        "20% 200ms 20 <module> (app.py:1)",
        "20% 200ms 20 import table",
        "20% 200ms 200ms 20 <module> (table/__init__.py:20)",
    ]
    columns = [re.search("[<a-z]+[a-z>] ", line[30:]).start() for line in tree.splitlines()[4:]]
    assert [column - columns[0] for column in columns] == [0, 1, 2, 3, 1, 0, 1, 2]
    assert body(conv(ROWS, "--to", "tree", "--limit", 2))[1:] == [
        "50% 500ms 50 load (app.py:5)",
        "and 6 smaller calls; --limit N shows the N largest",
    ]
    assert "20% 200ms 200ms 20 import table" in body(conv(ROWS, "--to=tree", "--hide=<module>"))
    assert "_find_and_load" in conv(ROWS, "--to", "folded")


def test_callers_start_at_the_leaves_or_at_the_focus(conv):
    assert body(conv(ROWS, "--to", "callers"))[:2] == [
        "50% 500ms 50 split (table/csv.py)",
        "50% 500ms 50 read (table/csv.py:20)",
    ]
    rows = [*ROWS, *spin([MAIN, Code("solve", 8), package("table/csv", "read")], 100)]
    assert body(conv(rows, "--to", "callers", "--focus", "^read$")) == [
        "100% 600ms 60 read (table/csv.py)",
        "83% 500ms 50 load (app.py:5)",
        "83% 500ms 50 <module> (app.py:30)",
        "17% 100ms 10 solve (app.py:8)",
        "17% 100ms 10 <module> (app.py:30)",
    ]


def test_lines_are_those_of_own_code_unless_asked(conv):
    assert body(conv(ROWS, "--to", "lines")) == [
        "app.py",
        "200ms 200ms 20 1 (in <module>)",
        "500ms 500ms 50 5 (in load)",
        "300ms 300ms 30 9 (in solve)",
        "400ms 0 12 (in save)",
        "800ms 400ms 80 30 (in <module>)",
    ]
    assert body(conv(ROWS, "--to", "lines", "--frames", "python"))[0] == "table/csv.py"
    assert body(conv(ROWS, "--to", "lines", "--limit", 1, "--sort", "total"))[1:] == [
        "800ms 400ms 80 30 (in <module>)",
        "and 4 more",
    ]


def test_top_leaves_out_idle_threads_and_takes_an_order(conv):
    table = conv(ROWS, "--to", "top", "--mode", "wall", "--frames", "python")
    assert "1.40s of wall time" in table and "from 140 samples, leaving out 2.80s idle" in table
    assert "[no Python frames]" not in table and "_worker" not in table
    table = conv(ROWS, "--to", "top", "--sort", "total", "--limit", 1)
    assert body(table)[0].endswith(" <module> (app.py:1)") and body(table)[1] == "and 8 more"


@pytest.mark.parametrize(
    ("stack", "is_idle"),
    [
        ([*THREAD, "work", stdlib("queue", "Queue.get"), stdlib("threading", "wait")], True),
        ([*THREAD, "work", "query", stdlib("queue", "Queue.get")], False),
        ([*THREAD, "work", stdlib("concurrent/futures/_base", "Future.result")], False),
        ([*THREAD, "work"], False),
        ([*THREAD, stdlib("socket", "SocketIO.readinto")], False),
        ([MAIN, stdlib("socketserver", "serve_forever"), stdlib("selectors", "select")], True),
        ([MAIN, stdlib("queue", "Queue.get")], False),
    ],
)
def test_only_a_wait_for_work_is_idle(conv, stack, is_idle):
    summary = conv([Row([MAIN]), Row(stack, 500, WAITING, WORKER)])
    assert ("not counting 500ms idle" in summary) == is_idle
    assert ("Longest waits" in summary) != is_idle


def folded(conv, rows, *flags, **options):
    return conv(rows, "--to", "folded", "--no-lines", *flags, **options).splitlines()


def test_own_frames_and_hidden_frames(conv):
    rows = [*ROWS, *spin([*THREAD, package("agent/flush", "run"), stdlib("json/a", "dumps")], 50)]
    assert folded(conv, rows, "--frames", "own") == [
        "<module> (app.py) 20",
        "<module> (app.py);load (app.py) 50",
        "<module> (app.py);solve (app.py) 30",
        "[agent] 5",
    ]
    hidden = folded(conv, rows, "--hide", "^load$", "--hide", "split")
    assert "<module> (app.py);read (table/csv.py) 50" in hidden
    assert sum(int(line.split()[-1]) for line in folded(conv, rows, "--hide", ".")) == 105


@pytest.mark.parametrize(
    ("own", "leaf"),
    [
        ("table", "split"),
        ("table.csv", "split"),
        (f"{PACKAGES}/table/", "split"),
        ("/srv", "load"),
        ("app.py", "load"),
    ],
)
def test_own_overrules(conv, own, leaf):
    lines = folded(conv, ROWS, "--frames", "own", "--own", own)
    assert [line for line in lines if re.search(rf"{leaf} \S+ 50$", line)], lines


@pytest.mark.parametrize(
    ("start", "command", "own"),
    [
        (Code("_run_module_as_main", 1, "<frozen runpy>"), "python -m server", "serve"),
        (Code("<module>", 8, "/opt/py/bin/server"), "server", "serve"),
        (Code("<module>", 8, "/opt/py/bin/server"), "server -b 0:80 shop.wsgi:app", "view"),
    ],
)
def test_a_program_without_own_files_owns_its_package(conv, start, command, own):
    stack = [start, package("server/a", "serve"), package("shop/b", "view"), package("c/d", "e")]
    [line] = folded(conv, [Row(stack)], "--frames", "own", command=command)
    assert line.startswith(f"{own} (") and ";" not in line


def stalls(conv, rows):
    return [" ".join(line.split()) for line in conv(rows, "--to", "stalls").splitlines()[1:]]


def random_loop(seed, count, share):
    """A loop of two brief lines, the first of which is seen in long runs by chance."""
    draw = random.Random(seed).random
    work, nap = [Code("<module>", 2), "handle"], [Code("<module>", 3)]
    return [Row(nap, 10, WAITING) if draw() < share else Row(work) for _ in range(count)]


@pytest.mark.parametrize("share", [0.1, 0.5, 0.85, 0.95])
def test_stalls_stand_out_from_a_loop_and_chance_does_not(conv, share):
    rare = Code("<module>", 4)
    rows = [
        *random_loop(1, 2000, share),
        Row([rare, Code("flush", 11)], 600, WAITING),
        *random_loop(2, 2000, share),
        *spin([rare, Code("audit", 17), "handle"], 500),
        *random_loop(3, 2000, share),
    ]
    assert stalls(conv, rows) == [
        "20.00s 600ms 100 MainThread flush (app.py:11), blocked",
        "40.60s 500ms 100 MainThread audit (app.py:17), running in Python",
    ]


def test_a_busy_machine_neither_hides_a_stall_nor_makes_one(conv):
    def crowded(rows):
        for number, row in enumerate(rows):
            ms = 500 if number == 50 else 90
            yield from (Row(row.stack, ms, RUNNING | QUEUED | NO_SNAPSHOT, cpu_ms=0), row)

    pause = Row([Code("<module>", 4), "flush"], 300, WAITING)
    rows = [*crowded(random_loop(1, 100, 0.5)), pause, *crowded(random_loop(2, 100, 0.5))]
    assert stalls(conv, rows) == ["10.41s 300ms 100 MainThread flush (app.py:1), blocked"]

    work = crowded(spin([Code("<module>", 4), "audit"], 300))
    rows = [*random_loop(1, 100, 0.5), *work, *random_loop(2, 100, 0.5)]
    assert stalls(conv, rows) == ["1.00s 3.00s 100 MainThread audit (app.py:1), running in Python"]


@pytest.mark.parametrize("gap_ms", [35, 200])
def test_gaps_between_samples_do_not_make_a_loop(conv, gap_ms):
    pieces = [Row([MAIN], gap_ms=gap_ms)] * 20
    assert "No stalls" in conv([*pieces, *spin([MAIN], 900), *pieces], "--to=stalls")


def test_a_stall_that_recurs_is_listed_each_time(conv):
    pause = Row([Code("<module>", 4), "flush"], 300, WAITING)
    rows = [row for seed in range(20) for row in (*random_loop(seed, 200, 0.5), pause)]
    assert len(stalls(conv, [*rows, *random_loop(99, 200, 0.5)])) == 20


def test_phases_idleness_and_a_late_sample_are_no_stalls(conv):
    loop = random_loop(1, 200, 0.5)
    idle = Row([MAIN, stdlib("socket", "socket.accept")], 5000, WAITING)
    late = Row([Code("<module>", 9)], 400)
    rows = [*ROWS, *loop, idle, *loop, late, *loop, *spin([Code("<module>", 40), "finish"], 900)]
    assert "No stalls" in conv(rows, "--to", "stalls")


def test_an_event_loop_that_is_kept_from_its_selector(conv):
    loop = [MAIN, stdlib("asyncio/base_events", "BaseEventLoop._run_once")]
    wait = Row([*loop, stdlib("selectors", "EpollSelector.select")], 1000, WAITING)
    block = Row([*loop, stdlib("asyncio/events", "Handle._run"), Code("view", 7)], 250, WAITING)
    assert stalls(conv, [wait, block, wait]) == [
        "1.00s 250ms 100 MainThread view (app.py:7), blocked"
    ]


def test_a_comparison_marks_what_is_within_noise(workspace, conv):
    def run(parse, load):
        return spin([MAIN, "parse"], parse) + spin([MAIN, "load"], load)

    base = make_index(workspace / "base", run(1000, 1000))
    for flags in ((), ("--to", "top")):
        same = conv(run(1100, 950), "--base", base, *flags)
        assert "(+50.0ms), which is within noise" in same
        assert all("~" in line for line in body(same))
        slower = conv(run(2000, 950), "--base", base, *flags)
        assert "which is within" not in slower
        assert ["~" in line for line in body(slower)] == [False, False, True]


def test_stacks_shows_one_holder_of_the_gil(conv):
    rows = [Row(["spin"], 10 + n, RUNNING | HOLDS_GIL, (100, 100 + n, f"t{n}")) for n in range(3)]
    assert re.findall("holds the GIL: (.*)", conv(rows, "--to", "stacks")) == ['102 "t2"']
    assert conv(rows, "--to", "stacks", "--until", "5ms").count("holds the GIL") == 1


@pytest.mark.parametrize("to", ["speedscope", "gecko"])
def test_a_timeline_says_that_it_leaves_waits_out(workspace, to):
    make_index(workspace / "run.symraw", ROWS)
    assert "leaves out 400ms of waiting" in workspace.run("conv", "--to", to).stderr
    assert workspace.run("conv", "--to", to, "--mode", "wall").stderr == ""
