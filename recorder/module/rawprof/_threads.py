"""The tags of single threads."""

import threading
from typing import Dict, Tuple

from ._protocol import MAX_LENGTH, NO_TAGS, SHARED, THREAD_TAGS

_text_by_ident: Dict[int, str] = {}
_local = threading.local()


class ThreadTags:
    """Lives as long as its thread, so that the next thread with that ident starts without tags."""

    __slots__ = ("added", "added_text", "ident", "scoped_text")

    def __init__(self) -> None:
        self.ident = threading.get_ident()
        self.added: Dict[str, str] = {}
        self.added_text = NO_TAGS
        self.scoped_text = NO_TAGS
        SHARED[THREAD_TAGS] = _text_by_ident

    def publish(self, added_text: str, scoped_text: str) -> None:
        text = added_text + scoped_text[1:]
        if len(text) > MAX_LENGTH:
            raise ValueError(f"a thread's tags can take at most {MAX_LENGTH} characters")
        self.added_text, self.scoped_text = added_text, scoped_text
        _text_by_ident[self.ident] = text

    # The default keeps the dict within reach while the interpreter shuts down.
    def __del__(self, text_by_ident: Dict[int, str] = _text_by_ident) -> None:
        text_by_ident.pop(self.ident, None)


def current() -> ThreadTags:
    try:
        tags: ThreadTags = _local.tags
    except AttributeError:
        tags = _local.tags = ThreadTags()
    return tags


class ThreadVariable:
    """Stands in for a ContextVar on Python 3.6, with one value for each thread."""

    def get(self) -> str:
        return current().scoped_text

    def set(self, text: str) -> Tuple[int, str]:
        tags = current()
        token = tags.ident, tags.scoped_text
        tags.publish(tags.added_text, text)
        return token

    def reset(self, token: Tuple[int, str]) -> None:
        tags = current()
        if token[0] != tags.ident:
            raise ValueError("the token is another thread's")
        tags.publish(tags.added_text, token[1])
