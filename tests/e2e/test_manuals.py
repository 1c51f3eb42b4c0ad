"""The manual pages and the completions, held against --help; and advice on wrong usage."""

import re
import shlex

import pytest

from harness import CHECKOUT, require_tool

DOCS = CHECKOUT / "docs"
each_command = pytest.mark.parametrize("command", ["rec", "symb", "conv"])

BASH_TAB = """
source "$0"
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
read -ra spec < <(complete -p "$1")
"${spec[-2]}" "$1" "${COMP_WORDS[-1]}"
echo "${COMPREPLY[@]}"
"""

# Presses Tab in a real zsh, whose compadd also notes what matches.
ZSH_SETUP = """
fpath=({folder} $fpath)
autoload -U compinit && compinit -u -D
compadd() {{
    local -a found
    [[ $* == *-[ADO]\\ * ]] || builtin compadd -O found "$@"
    print -l -- $found >>matches
    builtin compadd "$@"
}}
complete-and-exit() {{ zle complete-word; exit }}
zle -N complete-and-exit
bindkey '^I' complete-and-exit
"""
ZSH_TAB = """
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w -n shell "source ./setup.zsh"$'\\n'"$1"$'\\t'
zpty -r shell >/dev/null
cat matches && rm matches
"""


@pytest.fixture(params=["bash", "zsh"])
def complete(request, workspace):
    """complete("rec", "--") is the set of words that the shell offers."""

    def in_bash(*words):
        script = DOCS / "completions" / "rawprof.bash"
        return set(workspace.run("bash", "-c", BASH_TAB, script, *words).stdout.split())

    def in_zsh(*words):
        folder = shlex.quote(str(DOCS / "completions"))
        (workspace / "setup.zsh").write_text(ZSH_SETUP.format(folder=folder))
        zsh = (require_tool("zsh"), "-f", "-c", ZSH_TAB, "zsh")
        return set(workspace.run(*zsh, " ".join(words)).stdout.split())

    return in_bash if request.param == "bash" else in_zsh


def options_in(text):
    """Leaves out quoted commands, which may be other tools'."""
    return set(re.findall(r"(?<![\w-])(?:--[a-z][a-z-]*|-[a-z]\b)", re.sub(r"`.*?`", "", text)))


def formats_in_help(workspace):
    section = workspace.run("conv", "--help").stdout.split("\nFormats\n")[1].split("\n\n")[0]
    return set(re.findall(r"^  (\w+)", section, re.MULTILINE))


def manual(workspace, command):
    return workspace.run(require_tool("mandoc"), "-Werror", "-Tascii", DOCS / f"man/{command}.1")


def plain(page):
    return re.sub(".\b", "", page.stdout)


@each_command
def test_manual_has_the_options_of_help(workspace, command):
    helped = options_in(workspace.run(command, "--help").stdout)
    assert "--version" in helped
    assert options_in(plain(manual(workspace, command))) == helped


def test_manual_has_the_formats_of_help(workspace):
    section = plain(manual(workspace, "conv")).split("\nFORMATS\n")[1].split("\nOPTIONS\n")[0]
    assert set(re.findall(r"^ {7}(\w+)", section, re.MULTILINE)) == formats_in_help(workspace)


@each_command
def test_completion_has_the_options_of_help(workspace, complete, command):
    helped = options_in(workspace.run(command, "--help").stdout)
    assert complete(f"rawprof-{command}", "--") == {name for name in helped if name[1] == "-"}


def test_completion_has_the_formats_of_help(workspace, complete):
    assert complete("conv", "--to", "") == formats_in_help(workspace)


@pytest.mark.parametrize("words", ["rec --capture", "conv --mode", "conv --frames"])
def test_completion_has_the_values_that_are_accepted(workspace, complete, words):
    refusal = workspace.run(*words.split(), "?", status=None).stderr
    accepted = re.split(", | or ", re.search("takes (.*), not", refusal)[1])
    assert complete(*words.split(), "") == set(accepted)


def test_completion_of_the_profiled_command(complete):
    assert "symb" in complete("rec", "-r", "5", "--", "sym")


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("rec --ouput x true", "did you mean --output?"),
        ("rec --no-natives true", "did you mean --no-native?"),
        ("symb --symbol-s=x", "did you mean --symbols?"),
        ("rec --no-once true", "--no-once: that is the default"),
        ("rec --subprocess true", "--subprocess; see rec --help"),
        ("rec --nosubprocess true", "did you mean --no-subprocesses?"),
        ("conv --to top --no-threads", "--no-threads: that is the default"),
        ("rec --once=1", "--once takes no value"),
        ("rec record -o x -- true", "leave out `record`"),
        ("rec dump --pid 0", "rec -p PID --once"),
        ("rec -o profile.svg -- true", "conv --to flamegraph -o profile.svg"),
        ("symb a.raw a.symraw", "--symbols FILE"),
        ("symb -o x", "--symbols FILE"),
        ("symb --output x", "--symbols FILE"),
        ("symb --to pprof", "conv --to"),
        ("symb --native", "see symb --help"),
        ("conv --to top --treads", "did you mean --threads?"),
    ],
)
def test_wrong_usage_says_what_to_type(workspace, words, advice):
    status = 125 if words.startswith("rec") else 2
    assert advice in workspace.run(*words.split(), status=status).stderr
