"""What each format says of samples that are known exactly."""

import functools
import json
import re
import xml.etree.ElementTree as ET

import pytest

from harness.made_index import MS, RUNNING, WAITING, Code, Row, make_index, native
from pprof_reader import Pprof

FORMATS = ("top", "stacks", "flamegraph", "speedscope", "gecko", "pprof", "folded")
WORKERS = [(100, tid, f"worker-{tid}") for tid in (101, 102)]
ROWS = [
    Row(["main", "walk", "walk", "walk"], 300),
    Row(["main", "walk", native("compress")], 200, RUNNING),
    Row(["main", "walk", "read"], 400, WAITING),
    Row(["main", Code("solve", 7)], 60),
    Row(["main", Code("solve", 8)], 40),
    *(Row(["serve", "accept"], 1000, WAITING, thread) for thread in WORKERS),
]
AWKWARD = [
    "a;b",
    "line\nbreak\r",
    "\"quotes\" 'and' back\\slash\\",
    "]]></script><script>alert(1)</script>&amp;",
    b"bad \xff\xc0 bytes",
    "\x1b[2Jescape\x9b",
    "\uffff \u2028 日本語 🐍",
    "%s%n",
]


def spelled(name):
    """As docs/conv.md says: control characters and invalid bytes become \\xNN."""
    text = name.decode(errors="backslashreplace") if isinstance(name, bytes) else name

    def escape(match):
        return "".join(f"\\x{byte:02x}" for byte in match[0].encode())

    return re.sub("[\0-\x1f\x7f-\x9f]", escape, text)


@pytest.fixture
def conv(workspace):
    def convert(to, rows, *flags, **options):
        index = workspace / f"{len(list(workspace.path.iterdir()))}.symraw"
        make_index(index, rows, **options)
        output = workspace.run("conv", "--to", to, index, *flags, text=False).stdout
        return output if to == "pprof" else output.decode()

    return convert


def top_rows(table):
    lines = table.splitlines()[4:]
    cells = len(table.splitlines()[3].split()) - 1
    return {line.split(None, cells)[cells].split(" (")[0]: line.split()[:cells] for line in lines}


def gecko_stacks(thread):
    def names(stack):
        while stack is not None:
            stack, frame = thread["stackTable"]["data"][stack]
            yield thread["stringTable"][thread["frameTable"]["data"][frame][0]]

    return [list(names(stack))[::-1] for stack, _, _ in thread["samples"]["data"]]


def flame_data(svg):
    return json.loads(ET.fromstring(svg).find(".//*[@id='data']").text)


def test_folded(conv):
    main, walk = "main (app.py:1)", "walk (app.py:1)"
    assert conv("folded", ROWS).splitlines() == [
        f"{main};solve (app.py:7) 6",
        f"{main};solve (app.py:8) 4",
        f"{main};{walk};compress (libwork.so) 20",
        f"{main};{walk};{walk};{walk} 30",
    ]
    assert "main (app.py);solve (app.py) 10\n" in conv("folded", ROWS, "--no-lines")
    assert "main (/srv/app.py:1);" in conv("folded", ROWS, "--full-filenames")
    assert f"{main};{walk} 20\n" in conv("folded", ROWS, "--frames", "python")
    assert "compress" not in conv("folded", ROWS, "--mode", "gil")
    rooted = conv("folded", ROWS, "--mode", "wall", "--threads", "--processes")
    assert 'process 100:"python app.py";thread (101): worker-101;serve (app.py:1);' in rooted


def test_folded_carries_remainders(conv):
    lines = conv("folded", [Row([f"f{n}"], 3) for n in range(100)]).splitlines()
    assert sum(int(line.split()[-1]) for line in lines) == 30


def test_top_counts_recursion_once_and_splits_the_time(conv):
    table = conv("top", ROWS)
    assert "600ms of CPU time in 1.00s: 400ms Python, 200ms native; also 2.40s waiting" in table
    rows = top_rows(table)
    assert list(rows)[:4] == ["walk", "compress", "solve", "main"]
    assert rows["walk"] == ["300ms", "50.0", "500ms", "83.3", "300ms", "200ms", "400ms"]
    wall = top_rows(conv("top", ROWS, "--mode", "wall"))
    assert wall["walk"] == ["300ms", "10.0", "900ms", "30.0", "300ms", "200ms", "400ms"]


def test_stacks_groups_threads_that_stand_alike(conv):
    ended = Row(["helper"], 50, RUNNING, (100, 103, "brief"))
    assert conv("stacks", [*ROWS, ended]).splitlines() == [
        "Process 100: python app.py (Python 3.12.0)",
        "",
        'Thread, running, holds the GIL: 100 "MainThread"',
        "    solve (app.py:8)",
        "    main (app.py:1)",
        "",
        '2 threads, waiting: 101 "worker-101", 102 "worker-102"',
        "    accept (app.py:1)",
        "    serve (app.py:1)",
        "",
        'Thread, running: 103 "brief" (last seen at 50.0ms)',
        "    helper (app.py:1)",
    ]


def test_pprof_holds_every_kind_of_time_and_the_labels(conv):
    profile = Pprof(conv("pprof", [*ROWS, Row(["tagged"], tags={"route": "/cart"})]))
    assert (profile.total("cpu"), profile.total("wall")) == (610 * MS, 3010 * MS)
    assert (profile.total("samples"), profile.period, profile.default_type) == (5, 10 * MS, "cpu")
    [labels] = (sample.labels for sample in profile.samples if sample.names == ["tagged"])
    assert labels == {
        "route": "/cart",
        "pid": "100",
        "thread_id": "100",
        "thread_name": "MainThread",
    }
    assert Pprof(conv("pprof", ROWS, "--mode", "wall")).default_type == "wall"


def test_a_tag_does_not_replace_a_label(conv):
    [sample] = Pprof(conv("pprof", [Row(["main"], tags={"pid": "mine"})])).samples
    assert (sample.labels["pid"], sample.labels["tag_pid"]) == ("100", "mine")


def test_speedscope_keeps_each_threads_order(conv):
    file = json.loads(conv("speedscope", ROWS, "--mode", "wall"))
    main, *workers = file["profiles"]
    leaves = [file["shared"]["frames"][stack[-1]]["name"] for stack in main["samples"]]
    assert leaves == ["walk", "compress", "read", "solve", "solve"]
    assert main["weights"] == [ms * MS for ms in (300, 200, 400, 60, 40)]
    assert [worker["endValue"] for worker in workers] == [1000 * MS] * 2


def test_gecko_has_a_sample_for_each_period_at_its_time(conv):
    file = json.loads(conv("gecko", ROWS))
    assert (file["meta"]["version"], file["meta"]["interval"]) == (24, 10)
    [main] = file["threads"]
    times = [time for _, time, _ in main["samples"]["data"]]
    assert times == [*range(10, 510, 10), *range(910, 1010, 10)]
    assert gecko_stacks(main)[30][1:] == ["walk (app.py:1)", "compress (in libwork.so)"]
    threads = json.loads(conv("gecko", ROWS, "--mode", "wall"))["threads"]
    assert [len(thread["samples"]["data"]) for thread in threads] == [100] * 3


def test_gecko_refuses_what_no_viewer_opens(workspace):
    make_index(workspace / "run.symraw", [Row(["main"], 1e10)])
    assert "--from" in workspace.run("conv", "--to", "gecko", status=1).stderr


def test_flamegraph_is_drawn_without_its_script(conv):
    svg = ET.fromstring(conv("flamegraph", ROWS))
    frames = {g[0].text.split("\n")[0]: g[1] for g in svg.find(".//*[@id='frames']")}
    compress, whole = frames["compress (libwork.so)"], frames["all"]
    assert float(compress.get("width")) == pytest.approx(float(whole.get("width")) / 3, abs=0.1)
    legend = list(svg.find(".//*[@id='legend']"))
    fills = {
        text.text: box.get("fill") for box, text in zip(legend[::2], legend[1::2], strict=False)
    }
    assert list(fills) == ["Python", "Native", "Inlined", "Kernel"]
    assert compress.get("fill") == fills["Native"]
    assert frames["main (app.py:1)"].get("fill") == fills["Python"]


@pytest.mark.parametrize("name", AWKWARD)
def test_names_stay_text(conv, name):
    rows = [Row(["main", Code(name, file=name)], thread=(1, 1, name), tags={name: name})]
    text = spelled(name)

    def convert(to):
        return conv(to, rows, "--threads", "--processes", "--full-filenames", command=name)

    [line] = convert("folded").split("\n")[:-1]
    assert line.split(";")[3:] == [f"{text} ({text}:1) 1".replace(";", ":")]
    for to in ("top", "stacks"):
        assert f"{text} ({text}:1)\n" in convert(to)
    [sample] = Pprof(convert("pprof")).samples
    assert sample.names[-1] == sample.labels[text] == sample.labels["thread_name"] == text
    assert json.loads(convert("speedscope"))["shared"]["frames"][-1]["name"] == text
    assert gecko_stacks(json.loads(convert("gecko"))["threads"][0])[0][-1] == f"{text} ({text}:1)"
    svg = convert("flamegraph")
    assert flame_data(svg)["labels"][-1] == f"{text} ({text}:1)".replace("\uffff", "\ufffd")
    assert len(ET.fromstring(svg).findall(".//{*}script")) == 2


def test_a_leaf_that_ends_in_a_number_is_not_a_count(conv):
    assert conv("folded", [Row([Code("Thread 1", None, None)], 50)]) == "Thread_1 5\n"


def test_stacks_5000_deep_export_everywhere(conv):
    rows = [Row(["dive"] * 5000)]
    assert conv("folded", rows).count("dive") == conv("stacks", rows).count("dive") == 5000
    assert top_rows(conv("top", rows))["dive"][2] == "10.0ms"
    assert len(Pprof(conv("pprof", rows)).samples[0].names) == 5000
    assert len(json.loads(conv("speedscope", rows))["profiles"][0]["samples"][0]) == 5000
    assert len(gecko_stacks(json.loads(conv("gecko", rows))["threads"][0])[0]) == 5000
    assert len(ET.fromstring(conv("flamegraph", rows)).find(".//*[@id='frames']")) == 5001


@pytest.mark.parametrize("to", FORMATS)
def test_no_samples_give_a_warning(workspace, to):
    make_index(workspace / "run.symraw", [])
    assert b"has no samples" in workspace.run("conv", "--to", to, text=False).stderr


def test_comparison_matches_functions_whose_lines_moved(workspace, conv):
    def run(line, **times):
        stacks = {name: [Code("main", line), Code(name, line + 1)] for name in times}
        return [Row(stacks[name], 1) for name, ms in times.items() for _ in range(ms)]

    base = make_index(workspace / "base", run(10, parse=100, load=300, gone=50), period_ms=1)
    rows = run(20, parse=400, load=200, added=20)
    conv = functools.partial(conv, period_ms=1)
    table = conv("top", rows, "--base", base)
    assert "CPU time went from 450ms to 620ms (+170ms)" in table
    assert {name: cells[0] for name, cells in top_rows(table).items()} == {
        "parse": "+300ms", "added": "+20.0ms", "main": "0", "gone": "-50.0ms", "load": "-100ms",
    }  # fmt: skip
    assert next(iter(top_rows(table))) == "parse"
    assert "main (app.py);parse (app.py) 100 400\n" in conv("folded", rows, "--base", base)

    samples = Pprof(conv("pprof", rows, "--base", base)).samples
    parse = {s.labels.get("pprof::base"): s.values["cpu"] for s in samples if "parse" in s.names}
    assert parse == {"true": -100 * MS, None: 400 * MS}

    frames = ET.fromstring(conv("flamegraph", rows, "--base", base)).find(".//*[@id='frames']")
    colours = {g[0].text.split()[0]: bytes.fromhex(g[1].get("fill")[1:]) for g in frames}
    is_red = {name: red > blue for name, (red, _, blue) in colours.items()}
    assert [is_red[name] for name in ("parse", "load", "gone")] == [True, False, False]
