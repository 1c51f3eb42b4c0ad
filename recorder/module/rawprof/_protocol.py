"""What `rec` reads out of this process. docs/python-api.md specifies it.

`rec` may look between any two instructions, so each change is one assignment of a finished value.
"""

import sys
from typing import Dict, List, Mapping

MARKER = "rawprof protocol 1"
PAUSED, PROCESS_TAGS, THREAD_TAGS, VARIABLE = 1, 2, 3, 4

NO_TAGS = "\x01"
MAX_TAGS = 256
MAX_LENGTH = 16384

# A text up to this length is within both limits, whatever it holds.
SAFE_LENGTH = 3 * MAX_TAGS

_variable: object = MARKER
if sys.version_info >= (3, 7):  # noqa: UP036
    from contextvars import ContextVar

    scoped_tags = _variable = ContextVar("rawprof.tags", default=NO_TAGS)

SHARED: List[object] = [MARKER, MARKER, MARKER, MARKER, _variable]


def encode(tags: Mapping[str, object]) -> str:
    """Returns the tags as they are appended to NO_TAGS, or to other tags."""
    text = ""
    for key, value in tags.items():
        text += f"{key}\0{value}\0"
    if text.count("\0") != 2 * len(tags):
        raise ValueError("a tag cannot hold a NUL character")
    if "" in tags:
        raise ValueError("a tag's key cannot be empty")
    return text


def compact(text: str) -> str:
    """Returns the text with each key once, having checked it against the limits."""
    parts = text[len(NO_TAGS) :].split("\0")
    tags: Dict[str, str] = dict(zip(parts[::2], parts[1::2]))
    text = NO_TAGS + encode(tags)
    if len(tags) > MAX_TAGS:
        raise ValueError(f"at most {MAX_TAGS} tags can be in force, not {len(tags)}")
    if len(text) > MAX_LENGTH:
        raise ValueError(f"the tags in force take {len(text)} characters; {MAX_LENGTH} can be kept")
    return text
