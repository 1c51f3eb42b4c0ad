"""The HTML report, used in Chromium as people use it."""

import base64
import gzip
import os
import re

import pytest

from harness import wait_until
from harness.browser import Browser
from harness.made_index import RUNNING, WAITING, Code, Row, make_index, native
from harness.report import Report

LIBRARY = "/venv/lib/python3.12/site-packages/tables/reader.py"
MAIN, PARSE, RENDER, SAVE = Code("main", 2), Code("parse", 5), Code("render", 8), Code("save", 11)
SOURCE = {2: "run(step)", 5: "    rows = read(path)", 8: "    html += row", 11: "    sleep(1)"}
WORKER = (200, 201, "worker")
VIEWS = ["summary", "timeline", "flame", "functions", "source"]
# The main thread parses for 6 s, renders for 2 s and sleeps for 2 s. The worker renders for 2 s.
ROWS = [
    *[Row([MAIN, PARSE, Code("read", 7, LIBRARY), native("inflate")], state=RUNNING)] * 600,
    *[Row([MAIN, RENDER], tags={"route": "/cart"})] * 200,
    Row([MAIN, SAVE, native("clock_nanosleep")], 2000, WAITING),
    *[Row([Code("serve", 20), RENDER], thread=WORKER, tags={"route": "/home"})] * 200,
]


@pytest.fixture(scope="module")
def browser(module_workspace):
    return Browser(module_workspace)


@pytest.fixture(autouse=True)
def watch_browser(request):
    """Nothing may be fetched, thrown, or refused by the content security policy."""
    if "browser" not in request.fixturenames:
        yield
        return
    browser = request.getfixturevalue("browser")
    browser.emulate()
    yield
    assert browser.errors == []
    assert {url.partition(":")[0] for url in browser.requests} <= {"file", "data"}
    assert len([url for url in browser.requests if url.startswith("file:")]) == 1


def write_report(workspace, rows, *flags, source=None, **details):
    (workspace / "run.symraw").unlink(missing_ok=True)
    make_index(workspace / "run.symraw", rows, source=source, **details)
    workspace.run("conv", "run.symraw", "-o", "run.html", *flags)
    return workspace / "run.html"


@pytest.fixture(scope="module")
def page(module_workspace):
    return write_report(module_workspace, ROWS, source=SOURCE)


def names(rows):
    return [row[0].split()[0] for row in rows]


def test_it_opens_on_the_hottest_own_lines_and_each_leads_to_its_source(browser, page):
    report = Report(browser, page)
    assert report.texts("[aria-label='Hottest lines'] > li") == [
        "6.0s 60% rows = read(path) app.py:5 in parse · 600 samples 100% in read (tables)"
        " 100% in inflate (libwork)",
        "4.0s 40% html += row app.py:8 in render · 400 samples",
    ]
    assert "2.0s 100% sleep(1) app.py:11 in save" in report.text("[aria-label='Longest waits']")

    report.click("a", "app.py:5")
    assert report.texts("tr.chosen :is(th, code)") == ["5", "rows = read(path)"]
    assert report.table("Lines of app.py")[1:4] == [
        ["6.0s", "", "6.0s", "", "5", "rows = read(path) 100% in read"],
        ["4.0s", "4.0s", "", "", "8", "html += row"],
        ["", "", "", "2.0s", "11", "sleep(1) 100% in clock_nanosleep"],
    ]
    report.click("a.name", "read")
    assert "The source is not shown" in report.text(".notice")
    assert report.table("Lines of tables/reader.py")[0][4] == "7"


def test_a_dragged_range_holds_in_every_view_and_in_links(browser, page):
    report = Report(browser, page, "#view=timeline")
    assert report.texts(".process a") == [f"Process {pid}: python app.py" for pid in (100, 200)]
    for share, colour in (0.3, "native"), (0.7, "python"), (0.9, "blocked"):
        assert colour in report.colour_at(".lane canvas", share, 0.5)

    report.drag(".lane canvas", 0.65, 0.75)
    assert report.status.startswith("1.0s of CPU time")
    report.click(".tabs a", "Functions")
    assert names(report.table("Functions")) == ["render", "main"]
    link = report.fragment
    report.click(".tabs a", "Flame graph")
    assert report.flame_tip(2, 0.1).startswith("render app.py:8 1.0s · 100%")
    for _ in range(3):
        report.back()
    assert (report.fragment, report.status[:5]) == ("#view=timeline", "10.0s")

    assert names(Report(browser, page, link).table("Functions")) == ["render", "main"]


@pytest.mark.slow
def test_threads_tags_measure_frames_and_search_select_together(browser, page):
    report = Report(browser, page, "#view=functions")
    report.click("button", "Own code")
    assert names(report.table("Functions"))[:2] == ["parse", "render"]
    report.click("button", "GIL")
    assert report.status.startswith("4.0s of time holding the GIL")
    report.click("button", "Wall")
    report.click("summary", "Threads")
    report.click(".menu label", "Process 100")
    assert report.status.startswith("10.0s of wall time")
    report.click("summary", "Tags")
    report.click(".menu label", "/cart")
    assert report.status.startswith("2.0s")

    report.press("Escape", "/")
    for letter in "infl":
        browser.type(letter)
    assert "matches “infl”" in report.text(".empty")
    report.click(".chip", "route=/cart")
    assert (report.status[:4], names(report.table("Functions"))) == ("6.0s", ["parse", "main"])
    report.back()
    report.back()
    assert report.texts(".chip") == ["MainThread (100)", "route=/cart"]
    report.click("a", "Clear all")
    assert report.status.startswith("12.0s")


@pytest.mark.slow
def test_the_flame_graph_zooms_inverts_and_follows_time(browser, page):
    report = Report(browser, page, "#view=flame")
    rows = browser.evaluate("document.querySelector('.flame canvas').clientHeight") / 22
    for row, fill in (2, "own"), (3, "package"), (4, "native"):
        assert f"fill-{fill}" in report.colour_at(".flame canvas", 0.5, (row + 0.5) / rows)
    assert report.texts(".legend li") == ["Own code", "Installed package", "Native"]

    browser.click(*report.flame_point(2, 0.3))
    assert report.flame_tip(4, 0.99).startswith("inflate")
    assert report.text(".box-details").startswith("parse app.py:5 6.0s · 60% · 600 samples")
    report.click("button", "Inverted")
    assert report.flame_tip(1, 0.9).startswith("render app.py:8 4.0s")
    assert {report.flame_tip(2, share).split()[0] for share in (0.7, 0.9)} == {"main", "serve"}

    report.click("button", "Time order")
    order = [report.flame_tip(2, share).split()[0] for share in (0.3, 0.7, 0.9)]
    assert order == ["parse", "render", "save"]
    browser.click(*report.flame_point(2, 0.7))
    assert report.text(".chip") == "6.000s to 8.000s (2.00s)"


@pytest.mark.slow
def test_functions_sort_and_show_their_callers_and_callees(browser, page):
    report = Report(browser, page, "#view=functions")
    assert names(report.table("Functions"))[:2] == ["inflate", "render"]
    report.click("th button", "Total")
    assert names(report.table("Functions"))[0] == "main"
    report.click("th button", "Function")
    report.click("th button", "Function")
    assert names(report.table("Functions"))[:2] == ["serve", "save"]

    report.click("td a", "render")
    callers = report.texts("[aria-label='Called by'] li")
    assert sorted(callers) == ["main app.py:2 2.0s50%", "serve app.py:20 2.0s50%"]
    report.click(".details a", "main")
    callees = report.texts("[aria-label='Calls'] li")
    assert callees == ["parse app.py:5 6.0s75%", "render app.py:8 2.0s25%"]


@pytest.mark.slow
def test_a_click_on_a_stall_shows_its_stack(browser, workspace):
    request = [Row([MAIN, RENDER]), Row([MAIN, PARSE])] * 150
    rows = [*request, Row([MAIN, SAVE, native("fsync")], 900, WAITING), *request]
    report = Report(browser, write_report(workspace, rows), "#view=timeline")
    report.click("button.stall")
    assert report.text(".details h2") == "Stall of 900ms at 3.00s"
    assert [frame.split()[0] for frame in report.texts(".frames li")] == ["fsync", "save", "main"]
    report.click("a", "Show its flame graph")
    assert report.flame_tip(2, 0.5).startswith("save app.py:11 900ms · 100%")


@pytest.mark.slow
def test_a_comparison_opens_on_what_grew(browser, workspace):
    def run(parse, render, save):
        counts = {PARSE: parse, RENDER: render, SAVE: save}
        return [Row([MAIN, frame]) for frame, count in counts.items() for _ in range(count)]

    make_index(workspace / "old.symraw", run(100, 200, 100))
    report = Report(browser, write_report(workspace, run(500, 210, 0), "--base", "old.symraw"))
    assert report.text(".verdict h2") == "Slower: +3.1s (78%)"
    assert {row[0].split()[0]: row[1] for row in report.table("Changes")} == {
        "parse": "+4.0s",
        "main": "0",
        "render": "~ +100ms",
        "save": "-1.0s",
    }
    for share, fill in (0.4, "slower-3"), (0.8, "same"), (0.99, "faster-3"):
        assert f"fill-{fill}" in report.colour_at(".flame canvas", share, 2.5 / 3)
    report.click(".tabs a", "Functions")
    assert "save" not in names(report.table("Functions"))


@pytest.mark.slow
def test_the_keyboard_alone_is_enough(browser, page):
    def tab_to(label):
        for _ in range(60):
            report.press("Tab")
            focus = "document.activeElement.ariaLabel ?? document.activeElement.innerText"
            if browser.evaluate(focus).startswith(label):
                return
        pytest.fail(f"Tab never reaches {label}")

    report = Report(browser, page)
    tab_to("Flame graph")
    report.press("Enter")
    tab_to("End of the range")
    report.press("ArrowLeft")
    assert report.text(".chip").startswith("0.000s to 9.500s")
    tab_to("Flame graph. Arrow keys")
    report.press("ArrowDown", "ArrowDown", "ArrowRight", "Enter")
    assert report.text(".box-details").startswith("render app.py:8 2.0s")
    report.press("Escape", "x", "m")
    assert (report.fragment, report.status[:5]) == ("#view=flame&measure=wall", "12.0s")
    report.press("4")
    tab_to("parse")
    report.press("Enter", "?")
    assert report.text(".details h2") == "parse"
    assert "Next measure" in report.text("dialog[open]")


@pytest.mark.slow
@pytest.mark.parametrize("view", VIEWS)
def test_a_narrow_window_holds_each_view_and_all_controls_have_names(browser, page, view):
    browser.emulate(width=380, theme="dark")
    report = Report(browser, page, f"#view={view}&function=2&threads=1")
    root = "document.documentElement"
    assert browser.evaluate(f"{root}.scrollWidth <= {root}.clientWidth")
    controls = {"button", "link", "slider", "searchbox", "image", "application", "table"}
    named = [(role, name) for role, name in browser.accessible_nodes() if role in controls]
    assert len(named) > 10
    assert [role for role, name in named if not name] == []

    background = f"getComputedStyle({root}).backgroundColor"
    dark = browser.evaluate(background)
    report.click("button.theme")
    assert int(re.findall(r"\d+", dark)[0]) < 50
    assert int(re.findall(r"\d+", browser.evaluate(background))[0]) > 200


def test_names_tags_and_source_stay_text(browser, workspace):
    text = "</script><img src=x onerror=alert(1)>&amp;\"'<!-- é"
    rows = [Row([Code(text, 1, f"/srv/{text[2:]}")], thread=(1, 1, text), tags={text: text})] * 3
    rows.append(Row([Code("__proto__")], thread=(1, 2, "constructor")))
    report = Report(browser, write_report(workspace, rows, source={1: text}, command=f"x {text}"))
    for key in "12345":
        report.press(key)
        assert key == "3" or text[2:] in report.text("main")
    report.click("summary", "Tags")
    report.click(".menu[open] .member")
    assert report.status.startswith("30ms")
    assert report.text("h1") == f"x {text}"
    assert browser.evaluate("document.querySelectorAll('img').length") == 0


@pytest.mark.slow
def test_the_policy_stops_a_script_that_got_into_the_file(browser, workspace, page):
    intruder = "<script>document.intruder = 1</script><img src=http://127.0.0.1:1/x>"
    (workspace / "bad.html").write_text(page.read_text().replace("<body>", f"<body>{intruder}"))
    Report(browser, workspace / "bad.html")
    assert browser.evaluate("document.intruder") is None
    assert sum("Content Security Policy" in str(error) for error in browser.errors) == 2
    Report(browser, page)


@pytest.mark.slow
def test_a_link_that_does_not_fit_shows_the_whole_report(browser, page):
    fragment = "#view=x&measure=y&from=9&until=3&threads=77&zoom=9999&file=99&stall=4&sort=%"
    report = Report(browser, page, fragment)
    for key in "12345":
        report.press(key)
        assert report.status.startswith("10.0s of CPU time")


@pytest.mark.slow
def test_empty_states_say_what_to_do(browser, workspace, page):
    report = Report(browser, page, "#view=flame&from=8.5&until=9")
    assert report.text(".empty h2") == "No CPU time here"
    report.click("a", "Show wall time")
    assert report.flame_tip(2, 0.5).startswith("save")

    assert "has no samples" in Report(browser, write_report(workspace, [])).text(".empty")
    whole = page.read_text()
    (workspace / "cut.html").write_text(whole[:-200] + whole[-20:])
    assert "cannot be read" in Report(browser, workspace / "cut.html").text(".empty")


def test_what_was_not_selected_is_not_in_the_file(workspace):
    def words_in(*flags):
        text = write_report(workspace, ROWS, *flags, source=SOURCE).read_text()
        data = gzip.decompress(base64.b64decode(re.search(r'gzip">(.*)</script>', text)[1]))
        return [word for word in ("serve", "parse", "/cart", "html +=") if word.encode() in data]

    assert words_in() == ["serve", "parse", "/cart", "html +="]
    assert words_in("--tag", "route=/home", "--no-source") == ["serve"]


def test_open_hands_the_file_to_the_browser(workspace, user):
    make_index(workspace / "-run.symraw", ROWS)
    opener = workspace / "opener"
    opener.write_text('#!/bin/sh\necho "$1" > seen.tmp; mv seen.tmp seen\n')
    opener.chmod(0o755)
    workspace.run("conv", "./-run.symraw", "--open", env={"BROWSER": str(opener)})
    wait_until((workspace / "seen").exists, "the browser")
    assert (workspace / "seen").read_text() == f"{os.path.realpath(workspace / '-run.html')}\n"

    failed = workspace.run("conv", "./-run.symraw", "--open", env={"BROWSER": "nil"}, status=1)
    assert "wrote -run.html, but found no browser for it: cannot run nil" in failed.stderr
    for flags in ("--to", "top"), ("-o", "-"):
        assert "--open" in workspace.run("conv", "--open", *flags, status=2).stderr
