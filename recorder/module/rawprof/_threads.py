"""The tags of single threads."""

import functools
import threading
from typing import Callable, Dict, Tuple

from ._protocol import MAX_LENGTH, NO_TAGS, SHARED, THREAD_TAGS

_text_by_ident: Dict[int, str] = {}


class _Lease:
    """Dies with its thread, so that the next thread with that ident starts without tags."""

    def __init__(self) -> None:
        self.ident = threading.get_ident()

    # The default keeps the dict within reach while the interpreter shuts down.
    def __del__(self, text_by_ident: Dict[int, str] = _text_by_ident) -> None:
        text_by_ident.pop(self.ident, None)


class _Own(threading.local):
    def __init__(self) -> None:
        self.lease = _Lease()
        self.added: Dict[str, str] = {}
        self.added_text = NO_TAGS
        self.scoped_text = NO_TAGS


own = _Own()


def publish_added(text: str) -> None:
    own.added_text = text
    set_scoped(own.scoped_text)


# The rest stands in for a ContextVar on Python 3.6, with one value for each thread.

get_scoped: Callable[[], str] = functools.partial(getattr, own, "scoped_text")


def set_scoped(text: str) -> Tuple[_Lease, str]:
    state = own.__dict__
    whole = state["added_text"] + text[1:]
    if len(whole) > MAX_LENGTH:
        raise ValueError(f"a thread's tags can take at most {MAX_LENGTH} characters")
    token = state["lease"], state["scoped_text"]
    state["scoped_text"] = text
    _text_by_ident[token[0].ident] = whole
    SHARED[THREAD_TAGS] = _text_by_ident
    return token


def reset_scoped(token: Tuple[_Lease, str]) -> None:
    state = own.__dict__
    lease, text = token
    if lease is not state["lease"]:
        raise ValueError("the token is another thread's")
    state["scoped_text"] = text
    _text_by_ident[lease.ident] = state["added_text"] + text[1:]
