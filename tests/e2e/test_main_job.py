"""rec, symb and conv together, on programs whose true profile is known."""

import gzip
import json

import pytest

from harness import SAMPLES, WORKLOADS, Profile

# Two with a shared libpython and debug information, and one that is static and stripped.
three_builds = pytest.mark.pythons("3.12", "3.11", "system")

LAYERS = (
    *("main", "py_outer", "c_relay", "py_callback", "py_inner"),
    *("c_entry", "c_static_worker", "c_inlined_shuffle"),
)


def line_of(path, text):
    (number,) = (n for n, line in enumerate(path.read_text().splitlines(), 1) if line == text)
    return number


@pytest.mark.pythons("system", only=True)
def test_the_three_commands_work_as_typed(workspace, python, user):
    (workspace / "app.py").write_text(
        (WORKLOADS / "shares.py").read_text().replace("sys.argv[1]", "1")
    )
    workspace.put_on_path("python", python)

    def type_in(line):
        return workspace.run("sh", "-c", line, text=False)

    recorded = type_in("rec -o run.raw -- python app.py")
    assert recorded.stdout == b""
    assert b"samples" in recorded.stderr
    type_in("symb run.raw --symbols run.symraw")
    assert b"share_60" in gzip.decompress(type_in("conv --to pprof").stdout)
    assert Profile.parse(type_in("conv --to folded").stdout.decode()).share("share_60") > 0.3
    frames = json.loads(type_in("conv --to speedscope").stdout)["shared"]["frames"]
    assert any("share_60" in frame["name"] for frame in frames)
    assert {path.name for path in workspace.path.iterdir()} == {"app.py", "run.raw", "run.symraw"}


@pytest.fixture(scope="module")
def long_calls(module_workspace):
    """On a busy machine, one sample between two calls can stand for over 1 % of the time."""
    return module_workspace.compile_library(WORKLOADS / "native.c", "-DROUNDS=200000000")


@three_builds
def test_python_c_and_inlined_frames_are_in_order(record, python, user, long_calls):
    profile = record(python, WORKLOADS / "layers.py", 1, long_calls).folded().under_python("main")
    assert profile.share(*LAYERS) >= 0.99, profile


@three_builds
def test_callers_have_the_lines_of_their_calls(record, python, long_calls):
    script, source = WORKLOADS / "layers.py", WORKLOADS / "native.c"
    expected = {
        f"py_outer (layers.py:{line_of(script, '    library.c_relay(callback)')})",
        f"c_relay (native.c:{line_of(source, '    callback();')})",
        f"py_inner (layers.py:{line_of(script, '    library.c_entry()')})",
        f"c_static_worker (native.c:{line_of(source, '    state = c_inlined_shuffle(state);')})",
    }
    stacks = record(python, script, 1, long_calls).folded().having(*LAYERS)
    assert stacks
    for stack in stacks:
        assert expected <= {frame.text for frame in stack.frames}


@pytest.mark.pythons("system")
def test_functions_are_ranked_by_their_cpu_time(record, python, user):
    profile = record(python, WORKLOADS / "shares.py", 1).folded("--no-lines")
    shares = [profile.share(name) for name in ("share_60", "share_30", "share_10", "doze")]
    assert shares[0] > shares[1] > shares[2] > shares[3], profile


@three_builds
@pytest.mark.parametrize(
    ("workload", "chains"),
    [
        ("ladders.py", [[f"{side}_{n}" for n in range(1, 6)] for side in ("left", "right")]),
        ("callbacks.py", [["__init__", "ranked", "rank", "negate"]]),
    ],
    ids=["ladders", "callbacks"],
)
def test_no_stack_is_impossible(record, python, user, workload, chains):
    recording = record(python, WORKLOADS / workload, 1)
    possible = {tuple(chain[:depth]) for chain in chains for depth in range(len(chain) + 1)}
    # Wall time, since a sample with almost no CPU time would be rounded away.
    stacks = recording.folded("--mode", "wall").under_python("main")
    seen = {tuple(stack.python_below("main")) for stack in stacks}
    assert seen <= possible
    assert {tuple(chain) for chain in chains} <= seen


@three_builds
def test_stacks_unwind_to_the_entry_point(record, python, user):
    recording = record(python, WORKLOADS / "library_tour.py", 1)
    profile = recording.folded("--frames", "all", "--no-lines").under_python("<module>")
    broken = profile.where(
        lambda stack: stack.names[0] != "_start" or any(n.startswith("[") for n in stack.names)
    )
    assert profile
    assert broken.total <= 0.01 * profile.total, broken


@pytest.mark.pythons("system")
def test_system_calls_are_undisturbed(record, python, user):
    recording = record(python, WORKLOADS / "interruptions.py", 1.5)
    assert recording.stdout == "eintr 0 short_writes 0\n"
    assert recording.folded("--mode", "wall").under_python("main")


@pytest.mark.pythons("system")
def test_unbuffered_output_into_a_pipe_is_whole(workspace, capture, python, user):
    # With -u, Python ignores the count that write returns.
    script = "for _ in range(4): print('x' * 49999999)"
    recording = workspace.record("sh", "-c", '"$0" -u -c "$1" | wc -c', python, script)
    assert recording.stdout == "200000000\n"
    output = workspace.record(python, "-u", "-c", script, text=False).stdout
    assert len(output) == 200_000_000


def test_a_program_without_python_gets_native_stacks(workspace, capture, user):
    program = workspace.compile(WORKLOADS / "no_python.c")
    profile = workspace.record(program, 0.6).folded("--frames", "all", "--no-lines")
    plain = profile.share("_start", "main", "in_the_open", "watch_clock")
    in_handler = profile.share("_start", "main", "behind_a_signal", "on_signal", "watch_clock")
    assert min(plain, in_handler) > 0, profile
    assert plain + in_handler >= 0.97, profile


@pytest.mark.pythons("system", only=True)
def test_the_sample_shows_what_it_says(workspace, python):
    library = workspace.compile_library(SAMPLES / "fractal.c")
    profile = workspace.record(python, SAMPLES / "fractal.py", library, 2).folded()
    assert profile.having("render", "render_rows", "scan_row", "escape_count"), profile
    assert profile.having("render", "render_rows", "paint_row", "colour"), profile
    assert profile.having("to_png", "deflate"), profile
