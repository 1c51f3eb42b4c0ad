"""`%%rawprof` in a real IPython kernel, and its output in a real browser."""

import html
import json

import pytest

from harness import CHECKOUT, TOOLS, WORKLOADS, unavailable
from harness.browser import Browser
from harness.report import Report

pytestmark = pytest.mark.slow

PYTHON = TOOLS / "jupyter/bin/python"
BUSY = """%%rawprof -o kept.html

def spin(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end: pass
%pwd
spin(0.3)
time.sleep(0.3)
answer = 6 * 7
answer"""
CELLS = {
    "load": "import time\n%load_ext rawprof",
    "busy": BUSY,
    "after": "answer + 1",
    "fails": "%%rawprof --mode wall\ntime.sleep(0.2)\n1 / 0",
    "bad option": "%%rawprof --rate fast\nprint('ran')",
    "bad conv option": "%%rawprof --mood wall\nprint('ran')",
    "brief": "%%rawprof --rate 1\n5",
    "bad syntax": "%%rawprof\nprint(",
    "thread": """%%rawprof
import threading
thread = threading.Thread(target=spin, args=(0.2,), name="helper")
thread.start(); thread.join()""",
}


@pytest.fixture(scope="module")
def outputs(module_workspace):
    """The messages that each cell gives, by their type."""
    if not PYTHON.exists():
        unavailable("ipykernel")
    env = {"PYTHONPATH": str(CHECKOUT / "recorder/module"), "HOME": str(module_workspace.path)}
    ran = module_workspace.run(PYTHON, WORKLOADS / "run_cells.py", input=json.dumps(CELLS), env=env)
    return json.loads(ran.stdout)


@pytest.fixture(scope="module")
def browser(module_workspace):
    return Browser(module_workspace)


def open_shown(browser, workspace, output):
    frame = output["display_data"]["data"]["text/html"]
    (workspace / "shown.html").write_text(html.unescape(frame.split('srcdoc="')[1].split('"')[0]))
    return Report(browser, workspace / "shown.html")


def test_the_cells_lines_are_own_code_with_their_numbers(outputs, browser, module_workspace):
    report = open_shown(browser, module_workspace, outputs["busy"])
    hottest = report.texts("[aria-label='Hottest lines'] > li")[0]
    assert "while time.process_time() < end: pass" in hottest
    assert "In[2]:5 in spin" in hottest
    waits = report.text("[aria-label='Longest waits']")
    assert "time.sleep(0.3)" in waits and "In[2]:8 in <module>" in waits
    assert report.text("h1") == "In[2]"
    assert (module_workspace / "kept.html").read_text() == (
        module_workspace / "shown.html"
    ).read_text()
    assert "stream" not in outputs["busy"]

    report.press("3")
    assert report.flame_tip(1, 0.3).startswith("<module> In[2]")


def test_the_cell_runs_as_it_would_without(outputs):
    assert outputs["busy"]["execute_result"]["data"]["text/plain"] == "42"
    assert outputs["after"]["execute_result"]["data"]["text/plain"] == "43"
    assert outputs["brief"]["execute_result"]["data"]["text/plain"] == "5"
    assert outputs["fails"]["error"]["ename"] == "ZeroDivisionError"
    assert outputs["bad syntax"]["error"]["ename"] == "SyntaxError"


def test_a_cell_that_fails_has_a_report_too(outputs, browser, module_workspace):
    report = open_shown(browser, module_workspace, outputs["fails"])
    assert "time.sleep(0.2)" in report.text("[aria-label='Longest waits']")


def test_a_bad_option_is_named_before_the_cell_runs(outputs):
    assert "'fast'" in outputs["bad option"]["stream"]["text"]
    assert "ran" not in outputs["bad option"]["stream"]["text"].split()
    assert "--mode" in outputs["bad conv option"]["error"]["evalue"]
    assert "stream" not in outputs["bad conv option"]


def test_the_cells_threads_are_shown_and_the_kernels_are_not(outputs, browser, module_workspace):
    report = open_shown(browser, module_workspace, outputs["thread"])
    hottest = report.texts("[aria-label='Hottest lines'] > li")[0]
    assert "while time.process_time() < end: pass In[2]:5" in hottest
    report.press("2")
    assert report.texts(".track-name :first-child") == ["MainThread", "helper"]


def test_it_works_inside_the_notebooks_page(outputs, browser, module_workspace):
    notebook = module_workspace / "notebook.html"
    notebook.write_text(outputs["busy"]["display_data"]["data"]["text/html"])
    browser.open(notebook.as_uri())
    with browser.inside_frame():
        report = Report(browser)
        report.click(".finding a", "while")
        assert report.text("tr.chosen th") == "5"
        assert browser.evaluate("origin") == "null"
    assert browser.evaluate("location.href") == notebook.as_uri()
    assert browser.errors == []


def test_a_folded_output_is_drawn_once_it_is_opened(outputs, browser, module_workspace):
    notebook = module_workspace / "folded.html"
    frame = outputs["busy"]["display_data"]["data"]["text/html"]
    notebook.write_text(f"<div hidden>{frame}</div>")
    browser.open(notebook.as_uri())
    with browser.inside_frame():
        browser.wait_for("document.querySelector('main') != null")
    browser.evaluate("document.querySelector('div').hidden = false")
    with browser.inside_frame():
        assert any("while" in text for text in Report(browser).texts(".finding a"))
    assert browser.errors == []
