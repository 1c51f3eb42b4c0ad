"""Folded stacks, parsed so that tests can ask questions of them."""

import collections
import re
from dataclasses import dataclass

_FRAME = re.compile(r"(?P<name>.+?)(?: \((?P<place>[^()]*?)(?::(?P<line>\d+))?\))?")


@dataclass(frozen=True)
class Frame:
    """`name (place:line)`. The place is a source file or a module; it and the line may be None."""

    text: str
    name: str
    place: str | None
    line: int | None

    @classmethod
    def parse(cls, text):
        name, place, line = _FRAME.fullmatch(text).groups()
        return cls(text, name, place, int(line) if line else None)

    @property
    def function(self):
        """The name without its class, which only Python 3.11 and later record."""
        return self.name.rpartition(".")[2] if self.is_python else self.name

    @property
    def is_python(self):
        return bool(self.place) and self.place.endswith((".py", ">"))


@dataclass(frozen=True)
class Stack:
    """Frames from the root to the leaf, and their folded count."""

    frames: tuple
    count: int

    @property
    def names(self):
        return [frame.function for frame in self.frames]

    @property
    def python_names(self):
        return [frame.function for frame in self.frames if frame.is_python]

    def has(self, *names):
        """Tells whether these functions occur in this order, perhaps with others between."""
        remaining = iter(self.names)
        return all(name in remaining for name in names)

    def python_below(self, name):
        """Returns the Python functions that follow the first one called `name`, or None.

        The site module does not count: it runs before the program, and has a main too.
        """
        frames = [frame for frame in self.frames if frame.is_python]
        for depth, frame in enumerate(frames, 1):
            if frame.function == name and not frame.place.endswith(("site.py", "<frozen site>")):
                return [callee.function for callee in frames[depth:]]
        return None

    def __repr__(self):
        return f"{';'.join(frame.text for frame in self.frames)} {self.count}"


class Profile:
    """Stacks, heaviest first. Its repr lists the first of them, for failure messages."""

    def __init__(self, stacks):
        self.stacks = sorted(stacks, key=lambda stack: -stack.count)

    @classmethod
    def parse(cls, text):
        rows = (line.rpartition(" ") for line in text.split("\n") if line)
        return cls(
            Stack(tuple(map(Frame.parse, frames.split(";"))), int(count))
            for frames, _, count in rows
        )

    def __iter__(self):
        return iter(self.stacks)

    def __len__(self):
        return len(self.stacks)

    @property
    def total(self):
        return sum(stack.count for stack in self)

    def where(self, predicate):
        return Profile(filter(predicate, self))

    def having(self, *names):
        """Returns the stacks that have these functions in this order."""
        return self.where(lambda stack: stack.has(*names))

    def under_python(self, name):
        """Returns the stacks with a Python function `name`. C has a main too."""
        return self.where(lambda stack: stack.python_below(name) is not None)

    def share(self, *names):
        """Returns the fraction of the total that has these functions in this order."""
        assert self.total, "the profile is empty"
        return self.having(*names).total / self.total

    def leaves(self):
        """Returns a Counter of self time by function."""
        counts = collections.Counter()
        for stack in self:
            counts[stack.names[-1]] += stack.count
        return counts

    def __repr__(self):
        heading = f"{self.total} in {len(self)} stacks:"
        return "\n".join([heading, *map(repr, self.stacks[:10])])
