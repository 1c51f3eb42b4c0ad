"""Fixtures of the end-to-end tests, and the matrix that they run on. See docs/testing.md.

    @pytest.mark.pythons("3.12", "system")
    def test_shares(record, python, user):
        profile = record(python, WORKLOADS / "shares.py", 1.0).folded("--no-lines")
        assert profile.share("share_60") > 0.5

A test that takes `python` runs on every interpreter, one that takes `record` or `capture` with
every capture, and one that takes `user` also without privileges. The default suite leaves out the
interpreters that the `pythons` mark does not name (marked `slow`) and the second capture (`bpf`).
"""

import signal

import pytest

pytest.register_assert_rewrite("harness", "installed", "sampled_heap", "through_libc")

from harness import WORKLOADS, Workspace, interpreters, unavailable  # noqa: E402
from harness.places import IS_ROOT  # noqa: E402
from harness.stage import Stage  # noqa: E402
from harness.terminal import Terminal  # noqa: E402

CAPTURES = ("stop", pytest.param("bpf", marks=pytest.mark.bpf))
DEFAULT_PYTHONS = ("3.12",)
SLOW_TIMEOUT = 1800


def pytest_addoption(parser):
    parser.addoption("--python", help="run the tests that take `python` on this interpreter alone")


def pytest_configure():
    # A background job ignores these, and its children would. A handler is not inherited.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def _cases(names, quick):
    return [pytest.param(name, marks=() if name in quick else pytest.mark.slow) for name in names]


def _python_cases(chosen, *quick, since="3.6", until="3.99", only=False):
    """Takes the value of --python, then the arguments of the `pythons` mark."""
    if chosen:
        quick, only = (chosen,), True
    quick = interpreters.NAMES if quick == ("all",) else quick or DEFAULT_PYTHONS
    oldest, newest = interpreters.parse_version(since), interpreters.parse_version(until)
    names = quick if only else dict.fromkeys((*quick, *interpreters.NAMES))
    return _cases([n for n in names if oldest <= interpreters.version_of(n) <= newest], quick)


def pytest_generate_tests(metafunc):
    if "python" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("pythons") or pytest.mark.pythons.mark
        # Debian's pytest 7.2 learns this file's options only if it is given a path.
        chosen = metafunc.config.getoption("python", None)
        cases = _python_cases(chosen, *mark.args, **mark.kwargs)
        metafunc.parametrize("python", cases, indirect=True)
    if "capture" in metafunc.fixturenames:
        metafunc.parametrize("capture", CAPTURES, indirect=True)
    if "user" in metafunc.fixturenames:
        metafunc.parametrize("user", ["root", "nobody"] if IS_ROOT else ["self"], indirect=True)


def pytest_collection_modifyitems(items):
    """Drops the combinations of bpf and a user who may not use it, and sets time limits."""
    items[:] = [item for item in items if _workspace_settings(item) != ("nobody", "bpf")]
    for item in items:
        if item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.timeout(SLOW_TIMEOUT))


@pytest.fixture
def python(request):
    """Each Interpreter in turn."""
    return interpreters.find(request.param)


@pytest.fixture(scope="session")
def find_python():
    """find_python("3.12") returns that one Interpreter."""
    return interpreters.find


@pytest.fixture
def capture(request):
    """Each value of rec --capture that yields mixed stacks. `workspace.record` follows it."""
    if request.param == "bpf":
        request.getfixturevalue("bpf_works")
    return request.param


@pytest.fixture(scope="session")
def bpf_works(stage):
    """Skips the test where --capture bpf cannot run."""
    if not IS_ROOT:
        pytest.skip("--capture bpf takes root")
    tried = Workspace(stage).run("rec", "--capture", "bpf", "--", "true", status=None)
    if tried.returncode:
        unavailable(f"BPF ({tried.stderr.strip()})")


@pytest.fixture
def user(request):
    """Each user in turn. Asking for it makes `workspace` and `record` act as that user."""
    return request.param


def _workspace_settings(test):
    parameters = getattr(getattr(test, "callspec", None), "params", {})
    return "nobody" if parameters.get("user") == "nobody" else None, parameters.get("capture")


@pytest.fixture(scope="session")
def stage(request):
    """Holds every workspace. It is kept after a failure, whose message names the folder."""
    stage = Stage()
    yield stage
    if not request.session.testsfailed:
        stage.remove()


@pytest.fixture(autouse=True)
def no_sanitizer_reports(stage):
    """Fails a test during which any process wrote one, even a process without standard error."""
    yield
    if reports := stage.take_sanitizer_reports():
        pytest.fail(reports, pytrace=False)


@pytest.fixture
def workspace(request, stage):
    """A Workspace of the test's own."""
    workspace = Workspace(stage, *_workspace_settings(request.node))
    yield workspace
    workspace.close()


@pytest.fixture(scope="module")
def module_workspace(stage):
    """A Workspace for what a module's tests share, such as compiled programs."""
    workspace = Workspace(stage)
    yield workspace
    workspace.close()


@pytest.fixture(scope="session")
def recordings():
    return {}


@pytest.fixture
def record(request, stage, recordings, capture):
    """Like Workspace.record, but tests that ask for the same recording share it: only read it."""
    settings = _workspace_settings(request.node)

    def record_once(*command, **options):
        key = repr((settings, command, sorted(options.items())))
        if key not in recordings:
            workspace = Workspace(stage, *settings)
            request.addfinalizer(workspace.close)
            recordings[key] = workspace.record(*command, **options)
        return recordings[key]

    return record_once


@pytest.fixture(scope="session")
def libnative(stage):
    """The library that layers.py and lost_time.py load."""
    return Workspace(stage).compile_library(WORKLOADS / "native.c")


@pytest.fixture
def terminal(workspace):
    """A Terminal in the test's workspace."""
    terminal = Terminal(workspace)
    yield terminal
    terminal.close()
