"""Memory in the report. The page works out its own numbers, which must be the terminal's."""

import random
import re

import pytest

from harness.browser import Browser
from harness.made_index import MALLOC, PYTHON, Block, Code, Row, make_index, native
from harness.report import Report

MB = 1_000_000
THREADS = [(100, 100, "MainThread"), (100, 101, "worker"), (200, 200, "never seen")]
ROWS = [Row(["main"], 10_000, thread=thread) for thread in THREADS[:2]]
RESIDENT = [(100, 0, 100 * MB), (100, 5000, 3000 * MB), (100, 7500, 1500 * MB)]
# The same selection, for the page and for conv.
SELECTIONS = {
    "measure=peak": "--mode peak",
    "measure=peak&from=9.92&frames=own": "--mode peak --from 9.92 --frames own",
    "measure=leaks&from=1.2345&until=7.5": "--mode leaks --from 1.2345 --until 7.5",
    "measure=allocated&threads=2&tag=k=1&search=f3": (
        "--mode allocated --thread 101 --tag k=1 --focus f3"
    ),
}


def random_blocks(seed, count=1500):
    chance = random.Random(seed)
    own = [Code(f"f{n}", 10 * n + 2) for n in range(5)]
    for number in range(count):
        stack = chance.choices(own, k=chance.randrange(1, 4))
        allocator = chance.choice([PYTHON, MALLOC])
        start = chance.randrange(-500_000, 9_900_000) / 1000
        end = max(start, 0) + chance.randrange(6_000_000) / 1000
        size = chance.choice([64, MB, 3 * MB])
        yield Block(
            stack + [native("grow")] * (allocator == MALLOC),
            size + MB,
            start,
            end if end < 10_000 else None,
            size,
            chance.choice(THREADS),
            {"k": str(chance.randrange(2))},
            allocator,
            exits=number % 7 == 0,
        )


@pytest.fixture(scope="module")
def browser(module_workspace):
    return Browser(module_workspace)


@pytest.fixture(scope="module")
def page(module_workspace):
    make_index(module_workspace / "run.symraw", ROWS, blocks=random_blocks(1), resident=RESIDENT)
    module_workspace.run("conv", "-o", "run.html")
    return module_workspace / "run.html"


@pytest.mark.parametrize(
    ("fragment", "flags"),
    [
        pytest.param(*pair, marks=[pytest.mark.slow] * (n % 2))
        for n, pair in enumerate(SELECTIONS.items())
    ],
)
def test_every_table_equals_the_terminals(browser, module_workspace, page, fragment, flags):
    def conv(to):
        text = module_workspace.run("conv", "--to", to, *flags.split()).stdout
        return text.replace("+-", "±")

    report = Report(browser, page, f"#{fragment}")
    summary = conv("summary")
    assert report.status in summary
    printed = re.findall(r"^ *(\S+) +(±\S+)  (app.py:\d+)\n +\d+% of it", summary, re.M)
    items = report.texts("[aria-label^='Memory '] > li")
    shown = [re.match(r"(\S+) .*(app.py:\d+) · (±\S+)", item).group(1, 3, 2) for item in items]
    assert printed and shown[: len(printed)] == printed

    report.press("4")
    rows = re.findall(r"^ *(\S+) +\S+ +(\S+) +\S+ +(\S+) +(\S+) +(±\S+)  (\w+)", conv("top"), re.M)
    printed = {name: cells for *cells, name in rows}
    shown = {
        name.split()[0]: [re.sub(r"(?<=B).*", "", cell).replace("–", "0") for cell in cells]
        for name, *cells in report.table("Functions")
    }
    assert shown == ({"f3": printed["f3"]} if "search" in fragment else printed)
    assert browser.errors == []


def test_the_chart_selects_a_range_and_every_view_draws(browser, page):
    report = Report(browser, page)
    report.click("a", "More on memory")
    assert "of the resident peak, which is 3.00GB" in report.text(".remark")
    assert report.colour_at(".memory-chart canvas", 0.6, 0.97) == ["heap"]
    assert report.colour_at(".memory-chart canvas", 0.6, 0.1) == ["resident-fill"]
    report.drag(".memory-chart", 0.8, 0.9)
    assert re.search(r"from=(8|7\.9).*until=(9|8\.9)", report.fragment)
    assert "Resident size, up to 1.50GB" in report.texts(".legend li")
    for key in "2345m1m1":
        report.press(key)
        assert not report.texts(".empty")
    assert report.status.endswith("of memory allocated") and browser.errors == []


def test_every_recording_has_a_track_of_its_resident_size(browser, workspace):
    ending = [("killed", 1), ("oom_kills", 1)]
    make_index(workspace / "run.symraw", ROWS, resident=RESIDENT[:2], counters=ending)
    workspace.run("conv", "-o", "run.html")
    report = Report(browser, workspace / "run.html", "#measure=peak")
    assert report.texts("[aria-label=Measure] button") == ["CPU", "Wall", "GIL"]
    assert "It was killed for lack of memory: rec --memory shows why." in report.texts(".notice")
    report.press("2")
    assert report.text(".memory-track") == "Memory up to 3.00GB"
    box = report.box(".memory-track canvas")
    browser.hover(box["x"] + box["width"] / 4, box["y"] + 5)
    assert report.text(".tooltip").endswith("Resident size: 100MB")


@pytest.mark.slow
def test_a_comparison(browser, workspace):
    for name, count in (("before", 20), ("run", 120)):
        blocks = [Block(["grown"], MB, 1, size=64)] * count
        blocks += [Block(["alike"], MB, 1, size=64)] * (100 + count // 12)
        make_index(workspace / f"{name}.symraw", ROWS, blocks=blocks)
    workspace.run("conv", "--mode", "leaks", "--base", "before.symraw", "-o", "run.html")
    report = Report(browser, workspace / "run.html")
    assert report.text(".verdict h2") == "Larger: +109MB (90%)"
    assert [row[2] for row in report.table("Changes")] == ["+100MB", "~ +9.00MB"]


@pytest.mark.slow
def test_a_selection_that_has_bytes_but_no_time(browser, module_workspace, page):
    module_workspace.run("conv", "--mode", "peak", "--focus", "f3", "-o", "part.html")
    report = Report(browser, module_workspace / "part.html")
    assert report.status.endswith("of memory at the peak") and not report.texts(".remark")
    report.press(*"2345mmm12345")
    assert report.status == "No CPU time" and browser.errors == []


@pytest.mark.slow
def test_many_allocations_keep_their_totals(browser, workspace):
    make_index(workspace / "run.symraw", ROWS, blocks=random_blocks(2, 250_000))
    workspace.run("conv", "-o", "run.html")
    for mode in ("peak", "leaks", "allocated"):
        summary = workspace.run("conv", "--mode", mode).stdout.replace("+-", "±")
        assert Report(browser, workspace / "run.html", f"#measure={mode}").status in summary
