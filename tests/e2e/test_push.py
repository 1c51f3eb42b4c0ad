"""conv --push, against a stand-in that decodes every upload."""

import shutil
import ssl
import time

import pytest

from harness import WORKLOADS, require_tool, wait_until
from harness.made_index import MS, Row, make_index
from pprof_reader import Pprof
from pyroscope import BAD_PROFILES, HANG_UP, OUTAGES, Pyroscope

ONE = [Row(["main"], 250)]


@pytest.fixture
def server(workspace):
    workspace.env["no_proxy"] = "127.0.0.1"
    with Pyroscope() as server:
        yield server
        server.shutdown()


@pytest.fixture
def push(workspace, server):
    def run(*words, **options):
        return workspace.run("conv", "--push", server.url, "--service", "shop", *words, **options)

    return run


@pytest.fixture
def follow(workspace, server):
    command = ("conv", "--push", server.url, "--service", "shop", "--follow")
    return lambda *flags: workspace.start(*command, *flags)


@pytest.fixture(scope="module")
def series(module_workspace, find_python):
    command = (find_python("3.12"), WORKLOADS / "shares.py", 0.8)
    module_workspace.record(*command, flags=("--rotate", "200ms", "--tag", "zone=eu"))
    return sorted(module_workspace.path.glob("run.*.raw"))


def recorded(workspace, kind, *paths):
    return Pprof(workspace.run("conv", "--to", "pprof", *paths, text=False).stdout).total(kind)


def deliver(workspace, path, name=None):
    """As rec does: a file takes its name when it is whole."""
    shutil.copy(path, workspace / "incoming").rename(workspace / (name or path.name))


def test_totals_sent_equal_totals_recorded(workspace, server, push, series):
    push(*series)
    for kind in ("samples", "cpu", "wall"):
        assert server.total(kind) == recorded(workspace, kind, *series) > 0
    assert {profile.service for profile in server.profiles} == {"shop"}
    assert len({profile.time_ns for profile in server.profiles}) == len(server.profiles) >= 4
    assert set(server.profiles[0].samples[0].labels) == {"zone", "hostname"}


def test_process_and_thread_labels_come_on_request(workspace, server, push):
    make_index(workspace / "run.symraw", ONE)
    push("--threads", "--processes")
    [sample] = server.profiles[0].samples
    assert set(sample.labels) == {"hostname", "pid", "thread_id", "thread_name"}
    assert sample.names == ["main (/srv/app.py)"]


@pytest.mark.parametrize(("count", "name_size"), [(20_000, 1), (3000, 900)])
def test_a_large_profile_is_split(workspace, server, push, count, name_size):
    rows = [Row([f"{n % 150}", f"{n}".ljust(name_size, "x")], 1) for n in range(count)]
    make_index(workspace / "run.symraw", rows)
    push()
    assert server.total("cpu") == count * MS
    assert len({profile.time_ns for profile in server.profiles}) == len(server.profiles) > 1


def test_labels_and_depth_are_brought_within_the_rules(workspace, server, push):
    tags = {"http.route": "/a", "9lives": "x" * 5000, "__name__": "n", "größe": "1"}
    many = {f"key{n}": "v" for n in range(60)}
    rows = [Row(["root", *["dive"] * 5000, "leaf"], tags=tags), Row(["main"], tags=many)]
    make_index(workspace / "run.symraw", rows)
    push()
    deep, _ = server.profiles[0].samples
    assert (deep.names[0], deep.names[-1]) == ("root (/srv/app.py)", "leaf (/srv/app.py)")
    assert "[truncated]" in deep.names
    assert deep.labels["http_route"] == "/a"


def test_credentials_and_tenant_come_from_the_environment(workspace, server, push):
    make_index(workspace / "run.symraw", ONE)
    server.login, server.tenant = "me:s3:cret", "team-a"
    assert "PYROSCOPE_BASIC_AUTH_USER" in push(status=1).stderr
    env = {"PYROSCOPE_BASIC_AUTH_USER": "me", "PYROSCOPE_BASIC_AUTH_PASSWORD": "s3:cret"}
    push(env={**env, "PYROSCOPE_TENANT_ID": "team-a"})
    assert "ASCII" in push(env={**env, "PYROSCOPE_TENANT_ID": "a\r\nX-More: 1"}, status=1).stderr
    assert server.answers == [401, 200]


def test_a_url_may_have_a_path_and_its_password_is_never_shown(workspace, server, push):
    make_index(workspace / "run.symraw", ONE)
    server.url = server.url.replace("//", "//me:hunter2@") + "/pyroscope/"
    assert "hunter2" not in push(status=1).stderr
    server.path, server.login = "/pyroscope/ingest", "me:hunter2"
    push()
    server.url = (workspace / "run.symraw").as_uri()
    assert "--push takes a URL" in push(status=1).stderr


def test_certificates_are_checked(workspace, server, push):
    make_index(workspace / "run.symraw", ONE)
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext"
    workspace.run(require_tool("openssl"), *request.split(), "subjectAltName=IP:127.0.0.1")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(workspace / "cert", workspace / "key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.url = server.url.replace("http", "https")
    [line] = push(status=1).stderr.splitlines()
    assert "certificate" in line and not server.answers
    push(env={"SSL_CERT_FILE": "cert"})
    assert server.total("cpu") == 250 * MS


@pytest.mark.parametrize("trouble", [408, 429, 500, 503, HANG_UP])
def test_passing_trouble_is_tried_again(workspace, server, push, trouble):
    make_index(workspace / "run.symraw", ONE)
    server.troubles = [trouble]
    assert "trying again" in push().stderr
    assert (server.answers, server.total("cpu")) == ([trouble, 200], 250 * MS)


@pytest.mark.parametrize("status", [301, 400, 403, 404, 413])
def test_a_refusal_is_not(workspace, server, push, status):
    make_index(workspace / "run.symraw", ONE)
    server.troubles = [status]
    assert f"answered {status}" in push(status=1).stderr
    assert server.answers == [status]


@pytest.mark.parametrize(
    "outage", [OUTAGES[0], *(pytest.param(other, marks=pytest.mark.slow) for other in OUTAGES[1:])]
)
def test_an_outage_that_answers_422_is_tried_again(workspace, server, push, outage):
    make_index(workspace / "run.symraw", ONE)
    server.troubles = [outage]
    assert "trying again" in push().stderr
    assert (server.answers, server.total("cpu")) == ([422, 200], 250 * MS)


@pytest.mark.parametrize("refusal", BAD_PROFILES)
def test_a_bad_profile_does_not_hold_up_the_next(workspace, server, follow, series, refusal):
    server.troubles = [refusal]
    deliver(workspace, series[0])
    deliver(workspace, series[1])
    follow()
    wait_until(lambda: server.answers == [422, 200], "the second file")
    assert server.total("wall") == recorded(workspace, "wall", series[1])


def test_namesakes_from_different_files_stay_apart(workspace, server, push, python):
    for name in ("one", "two"):
        (workspace / f"{name}.py").write_text("import time\ntime.sleep(0.1)")
    workspace.record(python, "-c", "import one, two")
    push("--frames", "python")
    names = {f"<module> ({workspace / name})" for name in ("one.py", "two.py")}
    assert names <= set(server.by_leaf("wall"))


def test_an_old_profile_is_explained_and_the_rest_is_sent(workspace, server, push):
    make_index(workspace / "old", ONE, start_s=time.time() - 7200)
    make_index(workspace / "new", ONE)
    messages = push("old", "new", status=1).stderr
    assert "old was refused: it was recorded 2.0 hours ago" in messages
    assert server.answers == [422, 200]


def test_following_outlasts_an_outage_and_a_restart(workspace, server, follow, series):
    first, second, third, *rest = series
    shutil.copy(first, workspace / "run.000099.raw.part")
    deliver(workspace, first)
    follower = follow()
    wait_until(lambda: server.answers == [200], "the first file")
    server.outage = OUTAGES[0]
    deliver(workspace, second)
    deliver(workspace, third)
    wait_until(lambda: server.answers.count(422) >= 2, "retries")
    follower.terminate()
    follower.wait()

    follow()
    failures = len(server.answers)
    wait_until(lambda: len(server.answers) > failures, "a retry after the restart")
    server.outage = None
    for path in rest:
        deliver(workspace, path)
    wall = recorded(workspace, "wall", *series)
    wait_until(lambda: server.total("wall") >= wall, "the other files")
    assert (server.total("wall"), server.total("cpu")) == (
        wall,
        recorded(workspace, "cpu", *series),
    )


def test_following_notices_gaps_bad_files_and_a_new_series(workspace, server, follow, series):
    deliver(workspace, series[0])
    (workspace / "run.000002.raw").touch()
    deliver(workspace, series[1], "run.000005.raw")
    follower = follow()
    wait_until(lambda: len(server.profiles) == 2, "two files")
    for path in workspace.path.glob("run.0*.raw"):
        path.unlink()
    deliver(workspace, series[2], "run.000001.raw")
    wait_until(lambda: len(server.profiles) == 3, "the new series")
    follower.terminate()
    messages = follower.communicate()[1]
    assert "run.000002.raw is empty" in messages
    assert "2 files before run.000005.raw were deleted unsent" in messages


def send_and_stop(workspace, follow, files):
    """Returns the bookmark."""
    for path in files:
        deliver(workspace, path)
    follower = follow()

    def finished():
        bookmarks = workspace.path.glob("*.pushed")
        return [path for path in bookmarks if path.read_text().startswith(f"{len(files)} 1 ")]

    (bookmark,) = wait_until(finished, "the files to be sent")
    follower.terminate()
    follower.wait()
    return bookmark


@pytest.mark.parametrize("next_number", [2, 4])
def test_deleting_the_newest_files_resends_nothing(workspace, server, follow, series, next_number):
    send_and_stop(workspace, follow, series[:3])
    for path in series[1:3]:
        (workspace / path.name).unlink()
    # The recorder goes on with 4. A new one would go on from the highest number that is left.
    if next_number == 4:
        follow()
        time.sleep(0.3)
    deliver(workspace, series[3], f"run.00000{next_number}.raw")
    if next_number == 2:
        follow()
    wait_until(lambda: len(server.profiles) >= 4, "the new file")
    assert server.total("wall") == recorded(workspace, "wall", *series[:4])


def test_a_bookmark_of_the_first_release_is_understood(workspace, server, follow, series):
    bookmark = send_and_stop(workspace, follow, series[:2])
    bookmark.write_text(bookmark.read_text().splitlines(keepends=True)[0])
    deliver(workspace, series[2])
    follow()
    wait_until(lambda: len(server.profiles) >= 3, "the new file")
    assert server.total("wall") == recorded(workspace, "wall", *series[:3])


def test_a_second_follower_is_refused(workspace, server, follow, series):
    deliver(workspace, series[0])
    follow()
    wait_until(lambda: server.answers == [200], "the first file")
    second = follow()
    assert "another conv is already sending run.raw" in second.communicate(timeout=60)[1]
    assert (second.returncode, server.answers) == (1, [200])


def test_following_says_when_nothing_is_selected(workspace, follow, series):
    deliver(workspace, series[0])
    follower = follow("-q", "--tag", "zone=ue")
    wait_until(lambda: list(workspace.path.glob("*.pushed")), "the first file")
    follower.terminate()
    message = follower.communicate()[1]
    assert "nothing of run.000001.raw was sent" in message and "zone=eu" in message


def test_wrong_credentials_end_following_and_lose_nothing(workspace, server, follow, series):
    deliver(workspace, series[0])
    server.login = "me:secret"
    assert follow().wait() == 1
    server.login = None
    follow()
    wait_until(lambda: server.answers == [401, 200], "the file to be sent")


def test_following_a_live_recorder(workspace, server, follow, python):
    follow()
    workspace.record(python, WORKLOADS / "shares.py", 0.5, flags=("--rotate", "200ms"))
    wall = recorded(workspace, "wall", *workspace.path.glob("run.*.raw"))
    wait_until(lambda: server.total("wall") >= wall, "all files")
    assert server.total("wall") == wall
