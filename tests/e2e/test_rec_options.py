"""rec's command line: whatever is typed either works or says what to type instead."""

import pytest


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ((), "rec -- python app.py"),
        (("--rate", "0", "true"), "from 1 to 20000, not '0'"),
        (("-r", "20001", "true"), "from 1 to 20000"),
        (("-d", "soon", "true"), "30, 1.5s, 500ms or 2m"),
        (("-d",), "-d needs a value"),
        (("--capture", "ptrace", "true"), "auto, stop, bpf or peek"),
        (("--tag", "red", "true"), "KEY=VALUE"),
        (("--keep", "3", "true"), "add --rotate"),
        (("--once", "true"), "give -p PID"),
        (("-p", "1", "true"), "either -p PID or a command"),
        (("--native", "true"), "recorded by default"),
        (("--idle", "true"), "conv --mode wall"),
        (("-qs", "true"), "child processes are recorded by default"),
        (("--gil", "true"), "conv --mode gil"),
        (("--nonblocking", "true"), "--capture peek"),
        (("--format=speedscope", "true"), "conv --to FORMAT"),
        (("-m", "app", "a b"), "type `rec -- python -m app 'a b'`"),
        (("-q", "-c", "pass"), "type `rec -- python -c pass`"),
        (("--no-such-thing", "true"), "--no-such-thing; see rec --help"),
    ],
)
def test_wrong_usage_gets_one_line_of_advice(workspace, arguments, advice):
    (line,) = workspace.run("rec", *arguments, status=125).stderr.splitlines()
    assert advice in line
    assert not list(workspace.path.iterdir())


def test_the_dashes_may_be_left_out(workspace):
    assert workspace.run("rec", "-q", "echo", "-n", "-r", "--help").stdout == "-r --help"
