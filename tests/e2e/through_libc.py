"""The known answer of tests/workloads/through_libc.c."""

CHAINS = {
    ("at_start",),
    ("main", "sort", "compare"),
    ("main", "format"),
    ("main", "interrupt", "on_signal"),
    ("main", "await_worker"),
    ("worker", "allocate"),
    ("leaver", "at_thread_exit"),
    ("main", "leave", "at_exit"),
    ("napper", "nap"),
    ("waiter", "await_condition"),
}
FUNCTIONS = {name for chain in CHAINS for name in chain}
POSSIBLE = {chain[:depth] for chain in CHAINS for depth in range(len(chain) + 1)}


def own_functions(stack):
    return tuple(name for name in stack.names if name in FUNCTIONS)


def check_stacks(recording):
    """Each chain is there and nearly always reaches its root. No other chain does."""
    profile = recording.folded("--frames", "all", "--no-lines", "--mode", "wall")
    whole = profile.where(lambda stack: not stack.has("[unwind failed]"))
    impossible = whole.where(lambda stack: own_functions(stack) not in POSSIBLE)
    assert not impossible, impossible
    for chain in CHAINS:
        stacks = profile.having(chain[-1])
        assert stacks, f"{chain} is missing from {profile}"
        assert whole.having(*chain).total >= 0.99 * stacks.total, stacks
    computing = recording.folded("--frames", "all", "--no-lines")
    assert computing.share("[unwind failed]") <= 0.03, computing.having("[unwind failed]")
