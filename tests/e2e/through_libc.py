"""tests/workloads/through_libc.c, and its known answer."""

from harness import TOOLS, WORKLOADS

SOURCE = WORKLOADS / "through_libc.c"
MUSL_FOR_ARM64 = str(TOOLS / "musl" / "aarch64" / "bin" / "cc")

SLEEPERS = {("napper", "nap"), ("waiter", "await_condition")}
CHAINS = {
    *SLEEPERS,
    ("at_start",),
    ("main", "sort", "compare"),
    ("main", "format"),
    ("main", "interrupt", "on_signal"),
    ("main", "await_worker"),
    ("worker", "allocate"),
    ("leaver", "at_thread_exit"),
    ("main", "leave", "at_exit"),
}
FUNCTIONS = {name for chain in CHAINS for name in chain}
POSSIBLE = {chain[:depth] for chain in CHAINS for depth in range(len(chain) + 1)}


def own_functions(stack):
    return tuple(name for name in stack.names if name in FUNCTIONS)


def check_chains(recording, required):
    """No chain is impossible, each nearly always reaches its root, and those required are there."""
    profile = recording.folded("--frames", "all", "--no-lines", "--mode", "wall")
    whole = profile.where(lambda stack: not stack.has("[unwind failed]"))
    impossible = whole.where(lambda stack: own_functions(stack) not in POSSIBLE)
    assert not impossible, impossible
    for chain in CHAINS:
        stacks = profile.having(chain[-1])
        assert stacks or chain not in required, f"{chain} is missing from {profile}"
        assert whole.having(*chain).total >= 0.95 * stacks.total, stacks


def check_stacks(recording):
    # On a slow machine, the constructor can end before the first sample that is kept.
    check_chains(recording, CHAINS - {("at_start",)})
    profile = recording.folded("--frames", "all", "--no-lines")
    # _Exit neither returns nor has a frame, so its code says nothing about its caller.
    computing = profile.where(lambda stack: not stack.has("_Exit"))
    assert computing.share("[unwind failed]") <= 0.03, computing.having("[unwind failed]")
