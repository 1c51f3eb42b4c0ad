"""The unit tests and the simulation, with Arm's rules, on its real kernel."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.machine import ARM64

# Those that test what differs on Arm. Only they are built for the short form of the suite.
SHORT = ("test_real_calls", "test_unwind")


def commands():
    listing = subprocess.check_output(["ctest", "--show-only=json-v1"], cwd=ARM64.bin.parent)
    return {test["name"]: test.get("command") for test in json.loads(listing)["tests"]}


def cases():
    marks = {name: () if name in SHORT else pytest.mark.slow for name in commands()}
    del marks["simulate_random"]
    return [pytest.param(name, marks=mark) for name, mark in marks.items()]


def run(guest, program, *arguments):
    """In a folder of the guest's own, since a shared one cannot hold every kind of file."""
    copy = shutil.copy(program, guest.workspace.path)
    return guest.run("sh", "-c", 'cd "$(mktemp -d)" && exec "$@"', "sh", copy, *arguments)


@pytest.mark.parametrize("guest", ["nobody"], indirect=True)
@pytest.mark.parametrize("name", cases())
def test_unit(guest, name):
    run(guest, *commands()[name])


@pytest.mark.parametrize("guest", ["nobody"], indirect=True)
@pytest.mark.parametrize("runs", [300, pytest.param(5000, marks=pytest.mark.slow)])
def test_random_simulations(guest, runs):
    run(guest, Path(commands()["simulate_random"][0]), "random", 0, runs)
