"""The report works out its numbers in the browser. They must be the terminal's."""

import contextlib
import itertools
import math
import random
import re
import sqlite3

import pytest

from harness import CHECKOUT, WORKLOADS
from harness.browser import Browser
from harness.made_index import HOLDS_GIL, RUNNING, WAITING, Code, Row, make_index, native
from harness.report import Report

TIME = r"[\d.]+(?:us|ms|s)\b"
# The same selection, for the page and for conv.
SELECTIONS = {
    "": "",
    "measure=wall&from=1.2345&until=7.5": "--mode wall --from 1.2345 --until 7.5",
    "measure=gil&frames=own": "--mode gil --frames own",
    "threads=2&tag=k=1&tag=k=2&search=f3": "--thread 101 --tag k=1 --tag k=2 --focus f3",
}


@pytest.fixture(scope="module")
def browser(module_workspace):
    return Browser(module_workspace)


def random_rows(seed):
    """Recursion, libraries, stacks without own code, waits, tags and uneven times."""
    chance = random.Random(seed)
    own = [Code(f"f{n}", 10 * n + line) for n in range(5) for line in (2, 3)]
    library = [Code(f"g{n}", 5, "/venv/lib/python3.12/site-packages/lib/a.py") for n in range(3)]
    for number in range(2400):
        stack = chance.choices(own + library, k=chance.randrange(1, 5))
        state = chance.choice([RUNNING | HOLDS_GIL] * 3 + [RUNNING, WAITING])
        leaf = {RUNNING: [native("crunch")], WAITING: [native("fsync")]}.get(state, [])
        ms = chance.randrange(5000, 15000) / 1000
        thread, tags = (100, 100 + number % 2, "t"), {"k": str(chance.randrange(3))}
        cpu_ms = ms - chance.randrange(3000) / 1000 if state else 0
        yield Row(stack + leaf, ms, state, thread, tags, cpu_ms)


@pytest.fixture(scope="module")
def made(module_workspace):
    index = make_index(module_workspace / "run.symraw", random_rows(1))
    module_workspace.run("conv", "-o", "run.html")
    return index


def parse(text):
    """A time in microseconds, and the value of its last digit."""
    if text in ("", "–", "0"):
        return 0, 0
    number, unit = re.fullmatch(r"(?:~ )?([-+\d.]+)(us|ms|s)\b.*", text.replace("s", "s ")).groups()
    size = {"us": 1, "ms": 1e3, "s": 1e6}[unit]
    whole, _, decimals = number.partition(".")
    digits = -len(decimals) if decimals else len(whole) - len(whole.rstrip("0"))
    return float(number) * size, size * 10**digits


def assert_agree(shown, printed):
    """Each is a name and its times. Two roundings of one time differ by no more than they lose."""
    assert shown.keys() == printed.keys()
    for name, times in shown.items():
        for (a, a_step), (b, b_step) in zip(
            map(parse, times), map(parse, printed[name]), strict=True
        ):
            assert abs(a - b) <= (a_step + b_step) / 2, (name, times, printed[name])


def printed_hotspots(summary, heading):
    rows = summary.partition(f"{heading}\n")[2].partition("\n\n")[0]
    return re.findall(rf"({TIME})  (\S+:\d+|outside).*\n +(\d+) sample", rows)


def shown_hotspots(report, heading):
    pattern = rf"({TIME}) .*?(\S+:\d+|Outside).*?(\d+) sample"
    items = report.texts(f"[aria-label='{heading}'] > li")
    return [re.match(pattern, item.replace(",", "").lower(), re.I).groups() for item in items]


@pytest.mark.parametrize(("fragment", "flags"), SELECTIONS.items())
def test_every_table_equals_the_terminals(browser, module_workspace, made, fragment, flags):
    def conv(*words):
        return module_workspace.run("conv", made, *flags.split(), *words).stdout

    report = Report(browser, made.with_suffix(".html"), f"#{fragment}")
    summary = conv()
    hottest = printed_hotspots(summary, "Hottest lines")
    assert len(hottest) >= 2
    assert shown_hotspots(report, "Hottest lines")[: len(hottest)] == hottest
    waits = [found[:2] for found in printed_hotspots(summary, "Longest waits")]
    assert [found[:2] for found in shown_hotspots(report, "Longest waits")[: len(waits)]] == waits
    running = re.search(r"Running.*", summary)[0]
    assert re.findall(rf"{TIME}|\d+%", running) == [
        *re.findall(TIME, report.texts(".breakdown h3")[0]),
        *report.texts(".breakdown:first-of-type .note"),
    ]

    report.press("4")
    top = [line.split(maxsplit=7) for line in conv("--to", "top").splitlines()[4:]]
    printed = {row[7].split()[0]: [row[0], row[2], *row[4:7]] for row in top}
    shown = {row[0].split()[0]: row[1:] for row in report.table("Functions")}
    assert_agree(shown, {"f3": printed["f3"]} if "search" in fragment else printed)

    report.press("5")
    lines = re.findall(rf"^.{{6}} *({TIME}) .* (\d+)  \(in ", conv("--to", "lines"), re.M)
    totals = {row[4]: row[0] for row in report.table("Lines of app.py") if row[0]}
    assert totals == {line: total for total, line in lines}
    assert browser.errors == []


@pytest.mark.slow
def test_a_comparison_marks_the_same_changes_as_noise(browser, workspace, made):
    rows = [*random_rows(2), *[Row([Code("f1", 12), Code("f2", 22)])] * 300]
    make_index(workspace / "run.symraw", rows)
    workspace.run("conv", "--base", made, "-o", "run.html")
    top = workspace.run("conv", "--base", made, "--to", "top").stdout.splitlines()[4:]
    printed = {line.split()[6]: line.split() for line in top}
    table = Report(browser, workspace / "run.html").table("Changes")
    shown = {row[0].split()[0]: row[1:] for row in table}
    assert_agree(shown, {name: [row[0], *row[3:6]] for name, row in printed.items()})
    changed = {name for name, row in shown.items() if {row[0][0], row[1][0]} & set("+-")}
    assert changed == {name for name, row in printed.items() if "~" not in row} == {"f1", "f2"}


@pytest.mark.slow
@pytest.mark.pythons("3.12", only=True)
def test_a_real_recording_has_the_terminals_lines_with_their_source(
    browser, workspace, record, python, libnative
):
    recording = record(python, WORKLOADS / "layers.py", 0.5, libnative)
    workspace.run("conv", recording.raw, "-o", "run.html")
    hottest = printed_hotspots(workspace.run("conv", recording.raw).stdout, "Hottest lines")
    report = Report(browser, workspace / "run.html")
    assert shown_hotspots(report, "Hottest lines")[0][1:] == hottest[0][1:]
    name, line = hottest[0][1].split(":")
    text = (WORKLOADS / name).read_text().splitlines()[int(line) - 1]
    assert report.texts(".finding > a")[0] == " ".join(text.split())


@pytest.mark.slow
def test_a_long_recording_has_a_coarser_timeline_and_exact_totals(browser, workspace):
    index = make_index(workspace / "run.symraw", [Row(["a"]), Row(["b"]), Row(["c"])], period_ms=1)
    with contextlib.closing(sqlite3.connect(index)) as database, database:
        database.executescript(
            """DELETE FROM samples;
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1500000)
            INSERT INTO samples SELECT 1, i * 1000000, 1000000, 1000000, 3,
                CASE WHEN i = 700000 THEN 3 ELSE 1 + (i > 1000000 AND i % 2) END, 0 FROM n;
            UPDATE recording SET duration_ns = 1500000000000"""
        )
    workspace.run("conv", "-o", "run.html")
    report = Report(browser, workspace / "run.html", "#view=functions")
    assert "the timeline is in steps of 2.00ms" in report.text(".selection")
    counts = "[...document.querySelectorAll('td:nth-child(2) .time')].map((e) => e.title)"
    assert browser.evaluate(counts) == ["1,249,999 samples", "250,000 samples", "1 sample"]
    assert [row[1].split("s")[0] for row in report.table("Functions")] == ["1250", "250.0", "1m"]
    report = Report(browser, workspace / "run.html", "#view=functions&from=1100&until=1200")
    assert [row[1][:5] for row in report.table("Functions")] == ["50.0s", "50.0s"]


# How linear RGB is seen with all cones, and without each kind (Machado, Oliveira and Fernandes).
VISIONS = [
    [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
]
TO_XYZ = [[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]]


def seen_as(colour, vision):
    """In CIELAB, where a distance of about 2 can just be noticed."""

    def times(matrix, vector):
        return [max(sum(a * b for a, b in zip(row, vector, strict=True)), 0) for row in matrix]

    linear = [((part / 255 + 0.055) / 1.055) ** 2.4 for part in bytes.fromhex(colour)]
    x, y, z = (part ** (1 / 3) for part in times(TO_XYZ, times(vision, linear)))
    return 116 * y, 500 * (x - y), 200 * (y - z)


@pytest.mark.parametrize("theme", [":root {", ':root[data-theme="dark"] {'])
def test_the_colour_blind_can_tell_the_colours_apart(theme):
    style = (CHECKOUT / "formats/export/html/page/colours.css").read_text()
    colours = dict(re.findall(r"--([\w-]+): #(\w{6});", style.split(theme)[1].split("}")[0]))
    groups = [
        "python native kernel gil core throttled blocked idle",
        "fill-own fill-package fill-standard fill-native fill-kernel fill-other fill-found",
        "fill-same fill-slower-2 fill-faster-2",
    ]
    for group, vision in itertools.product(groups, VISIONS):
        for pair in itertools.combinations(group.split(), 2):
            assert math.dist(*(seen_as(colours[name], vision) for name in pair)) > 15, pair
