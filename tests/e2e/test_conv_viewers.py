"""The real consumers judge the output: pprof, speedscope, a browser and a terminal."""

import functools
import http.server
import json
import re
import threading

import pytest

from harness import TOOLS, WORKLOADS, require_tool, unavailable, wait_until
from harness.browser import Browser
from harness.made_index import Code, Row, make_index, native

pytestmark = pytest.mark.pythons("3.12", only=True)

SPEEDSCOPE = TOOLS / "speedscope/node_modules/speedscope/dist/release"
MARKUP = "]]></script><script>window.pwned=1</script><img src=x onerror=alert(1)>"
ROWS = [
    Row(["main", "parse", native("inflate")], 600),
    Row(["main", "render", "tiny"], 0.1),
    Row(["main", "render", Code(MARKUP)], 400),
]
DRAWN = """Object.fromEntries([...document.querySelectorAll("#frames g")].map((g) =>
    [g.firstChild.textContent.split(" (")[0], g.children[1].getBoundingClientRect().toJSON()]))"""


@pytest.fixture(scope="module")
def browser(module_workspace):
    return Browser(module_workspace)


@pytest.fixture
def speedscope():
    return SPEEDSCOPE if SPEEDSCOPE.exists() else unavailable("speedscope")


@pytest.fixture
def layers(record, python, libnative):
    return record(python, WORKLOADS / "layers.py", 0.5, libnative)


def text_of(browser, element):
    return browser.evaluate(f"document.getElementById('{element}').textContent")


def open_search(browser):
    """speedscope starts to listen for keys some time after it has drawn a view."""
    browser.press("f", control=True)
    return browser.evaluate("document.activeElement.tagName == 'INPUT'")


def click_on(browser, box):
    browser.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def open_flamegraph(workspace, browser, rows):
    make_index(workspace / "run.symraw", rows)
    workspace.run("conv", "-o", "flame.svg")
    browser.open((workspace / "flame.svg").as_uri())


def test_go_tool_pprof(workspace, layers):
    (workspace / "run.pb.gz").write_bytes(layers.convert("pprof"))
    # go builds pprof on first use, so its cache is kept with the tools.
    env = {"GOCACHE": str(TOOLS / "go-cache"), "GOTOOLCHAIN": "local", "GOPROXY": "off"}

    def pprof(*flags):
        return workspace.run(
            require_tool("go"), "tool", "pprof", *flags, "run.pb.gz", env=env, timeout=600
        ).stdout

    rows = re.findall(r"^ *\S+ +([\d.]+)% +\S+ +\S+ +([\d.]+)% +(.*)$", pprof("-top"), re.M)
    assert rows[0][2] == "c_inlined_shuffle (inline)"
    assert {name: float(total) for _, total, name in rows}["<module>"] > 80
    line = (WORKLOADS / "layers.py").read_text().splitlines().index("    library.c_entry()") + 1
    assert re.search(rf"py_inner \S*layers.py:{line}$", pprof("-top", "-lines"), re.M)
    assert "thread_name" in pprof("-tags")


def test_speedscopes_schema(layers, speedscope):
    try:
        import jsonschema
    except ImportError:
        unavailable("jsonschema")
    schema = json.loads((speedscope / "file-format-schema.json").read_text())
    file = json.loads(layers.convert("speedscope"))
    jsonschema.validate(file, schema)
    del file["profiles"][0]["unit"]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(file, schema)


def test_speedscope_itself(workspace, browser, layers, speedscope):
    (workspace / "app").symlink_to(speedscope)
    (workspace / "run.json").write_bytes(layers.convert("speedscope", "--no-lines"))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=workspace.path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}"
        try:
            browser.open(f"{site}/app/index.html#profileURL={site}/run.json")
            browser.wait_for("document.title.includes('layers.py')")
            boxes = "[...document.querySelectorAll('div')]"
            tab = f"{boxes}.findLast((box) => /Sandwich/.test(box.innerText))"
            click_on(browser, browser.wait_for(f"{tab}?.getBoundingClientRect().toJSON()"))
            browser.wait_for("document.body.innerText.includes('c_inlined_shuffle')")
            wait_until(lambda: open_search(browser), "the search box")
            browser.type("py_inner")
            browser.wait_for("!document.body.innerText.includes('c_inlined_shuffle')")
            assert "py_inner" in browser.evaluate("document.body.innerText")
        finally:
            server.shutdown()
    assert browser.errors == []


def test_flamegraph_zooms_and_searches(workspace, browser):
    open_flamegraph(workspace, browser, ROWS)
    before = browser.evaluate(DRAWN)
    assert before["parse"]["width"] == pytest.approx(0.6 * before["main"]["width"], abs=2)
    assert MARKUP in before and "tiny" not in before

    click_on(browser, before["render"])
    zoomed = browser.evaluate(DRAWN)
    assert zoomed["render"]["width"] == pytest.approx(before["main"]["width"], abs=2)
    assert "parse" not in zoomed
    click_on(browser, zoomed[MARKUP])
    assert text_of(browser, "details").startswith(f"400ms, 40.0%: {MARKUP}")

    browser.press("Escape")
    assert browser.evaluate(DRAWN) == before
    for query, matched in (("inflate|parse", "600ms, 60.0%"), ("render (app", "400ms, 40.0%")):
        browser.press("/")
        browser.type(query)
        assert text_of(browser, "matched") == f"Matched: {matched}"
        browser.press("Escape")
    assert browser.evaluate("window.pwned") is None
    assert (browser.errors, browser.requests) == ([], [(workspace / "flame.svg").as_uri()])


def test_flamegraph_draws_only_what_shows_of_100000_stacks(workspace, browser):
    rows = [Row(["main", f"group_{n % 300}", f"leaf_{n // 300}"]) for n in range(100_000)]
    open_flamegraph(workspace, browser, rows)
    assert browser.evaluate("document.querySelectorAll('#frames g').length") == 302
    click_on(browser, browser.evaluate(DRAWN)["group_7"])
    assert "leaf_333" in browser.evaluate(DRAWN)
    assert browser.errors == []


def test_top_fits_the_terminal_and_other_formats_go_to_a_file(workspace, terminal):
    make_index(workspace / "run.symraw", [Row([f"{n}_{'長' * 200}"], n + 1) for n in range(99)])
    terminal.enter("clear; conv --to top")
    lines = terminal.wait_for("more\nready$").splitlines()
    assert lines[0] == "python app.py"
    assert lines[4].endswith("長..") and "98_" in lines[4] and "97_" in lines[5]
    terminal.enter("clear; conv --to pprof")
    terminal.wait_for("wrote run.pb.gz; open it with: go tool pprof")
    assert (workspace / "run.pb.gz").read_bytes().startswith(b"\x1f\x8b")


PHASES = """
import ctypes, os
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)  # Lets rec attach under Yama.
def first():
    while not os.path.exists("next"): [n * n for n in range(50000)]
def second():
    while not os.path.exists("end"): [n * n for n in range(50000)]
first()
second()
"""


@pytest.mark.parametrize("source", ["pipe", "file"])
def test_top_follows_a_running_program(workspace, terminal, python, source):
    program = workspace.start(python, "-c", PHASES)
    if source == "pipe":
        terminal.enter(f"rec -q -p {program.pid} -o - | conv --to top --frames python --follow -")
    else:
        workspace.start("rec", "-p", program.pid)
        wait_until((workspace / "run.raw").exists, "the recording")
        terminal.enter("conv --to top --frames python --follow")

    def leads(name):
        return re.search(rf"Now%.*\n.* {name} ", terminal.screen())

    wait_until(lambda: leads("first"), "the first phase")
    (workspace / "next").touch()
    wait_until(lambda: leads("second"), "the second phase")
    (workspace / "end").touch()
    last = terminal.wait_for("\nready$")
    assert "Now%" not in last and " first " in last and " second " in last


def test_stacks_says_where_a_program_is_stuck(workspace, python):
    script = """if 1:
        import ctypes, threading, time
        ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)
        lock = threading.Lock()
        lock.acquire()
        def starve(): lock.acquire()
        for n in range(3): threading.Thread(target=starve, name=f"hungry-{n}").start()
        print(flush=True)
        time.sleep(999)"""
    program = workspace.start(python, "-c", script)
    program.stdout.readline()

    def dump():
        line = f"rec -p {program.pid} --once -o - | conv --to stacks --frames python -"
        return workspace.run("sh", "-c", line).stdout

    threads = r'3 threads, waiting: \d+ "hungry-0", \d+ "hungry-1", \d+ "hungry-2"'
    group = threads + r"; waits for Lock 0x\w+, holder unknown\n    starve \(<string>:6\)"
    wait_until(lambda: re.search(group, dump()), "the threads to block")
