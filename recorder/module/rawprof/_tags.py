"""Tags for a block of code, a thread or the process."""

import contextlib
import functools
import sys
from typing import Any, AsyncGenerator, Callable, Dict, Generator, List, TypeVar, cast

from . import _protocol, _threads
from ._protocol import MARKER, NO_TAGS, PROCESS_TAGS, SAFE_LENGTH, SHARED, compact, encode

_Function = TypeVar("_Function", bound=Callable[..., Any])

if sys.version_info >= (3, 7):  # noqa: UP036
    _get, _set = _protocol.scoped_tags.get, _protocol.scoped_tags.set
    _reset: Callable[[Any], None] = _protocol.scoped_tags.reset
else:
    _get, _set, _reset = _threads.get_scoped, _threads.set_scoped, _threads.reset_scoped

_process_tags: Dict[str, str] = {}


def tag(**tags: object) -> "Tags":
    """Puts tags on the samples of a `with` block, or of each call of a decorated function.

    Tags nest, and follow asyncio tasks as context variables do. Values are turned into text.
    """
    # Calls of encode and of an __init__ would take a third of the time.
    text = ""
    for key in tags:
        text += f"{key}\0{tags[key]}\0"
    made = Tags()
    made._text = text if text.count("\0") == 2 * len(tags) and "" not in tags else encode(tags)
    made._tokens = []
    return made


class Tags:
    """What `tag` returns. It may be kept, and entered any number of times, also at once."""

    __slots__ = ("_text", "_tokens")
    _text: str
    _tokens: List[object]

    def __enter__(self) -> None:
        text = _get() + self._text
        self._tokens.append(_set(text if len(text) <= SAFE_LENGTH else compact(text)))

    def __exit__(self, kind: object, exception: object, traceback: object) -> None:
        token = self._tokens[-1]
        try:
            _reset(token)
        except (ValueError, RuntimeError):
            self._exit_shared()
        else:
            self._tokens.remove(token)

    def _exit_shared(self) -> None:
        """Several tasks or threads are inside. A token serves only the one that made it."""
        for token in self._tokens[::-1]:
            with contextlib.suppress(ValueError, RuntimeError):
                _reset(token)
                self._tokens.remove(token)
                return

    def __call__(self, function: _Function) -> _Function:
        import inspect  # It takes longer to import than all the rest.

        wrap = _wrap_function
        if inspect.iscoroutinefunction(function):
            wrap = _wrap_coroutine_function
        elif inspect.isgeneratorfunction(function):
            wrap = _wrap_generator_function
        elif inspect.isasyncgenfunction(function):
            wrap = _wrap_async_generator_function
        return cast(_Function, functools.wraps(function)(wrap(function, self._text)))


class _Steps:
    """Holds a call's tags while it runs, and keeps them from its caller while it is suspended."""

    __slots__ = ("_inner", "_token")

    def __init__(self, added: str) -> None:
        text = _get() + added
        self._inner = text if len(text) <= SAFE_LENGTH else compact(text)

    def __enter__(self) -> None:
        self._token = _set(self._inner)

    def __exit__(self, kind: object, exception: object, traceback: object) -> None:
        self._inner = _get()
        # A step that is collected unfinished is closed in whichever context is current.
        with contextlib.suppress(ValueError):
            _reset(self._token)


def _wrap_function(function: Callable[..., Any], added: str) -> Callable[..., Any]:
    def tagged(*args: Any, **kwargs: Any) -> Any:
        text = _get() + added
        token = _set(text if len(text) <= SAFE_LENGTH else compact(text))
        try:
            return function(*args, **kwargs)
        finally:
            _reset(token)

    return tagged


def _wrap_coroutine_function(function: Callable[..., Any], added: str) -> Callable[..., Any]:
    async def tagged(*args: Any, **kwargs: Any) -> Any:
        block = tag()
        block._text = added
        with block:
            return await function(*args, **kwargs)

    return tagged


def _wrap_generator_function(function: Callable[..., Any], added: str) -> Callable[..., Any]:
    def tagged(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        steps = _Steps(added)
        generator = function(*args, **kwargs)
        resume, argument = generator.send, None
        while True:
            try:
                with steps:
                    item = resume(argument)
            except StopIteration as end:
                return end.value
            try:
                resume, argument = generator.send, (yield item)
            except BaseException as error:
                resume, argument = generator.throw, error

    return tagged


def _wrap_async_generator_function(function: Callable[..., Any], added: str) -> Callable[..., Any]:
    async def tagged(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        steps = _Steps(added)
        generator = function(*args, **kwargs)
        resume, argument = generator.asend, None
        while True:
            try:
                with steps:
                    item = await resume(argument)
            except StopAsyncIteration:
                return
            try:
                resume, argument = generator.asend, (yield item)
            except BaseException as error:
                resume, argument = generator.athrow, error

    return tagged


def _text_of(tags: Dict[str, str]) -> str:
    return compact(NO_TAGS + encode(tags.copy()))


def _publish(thread: bool) -> None:
    if thread:
        _threads.publish_added(_text_of(_threads.own.added))
        return
    # Repeating until it holds needs no lock, which a fork or a signal handler could find taken.
    published = None
    while published != _process_tags:
        published = _process_tags.copy()
        SHARED[PROCESS_TAGS] = _text_of(published) if published else MARKER


def add_tag(key: str, value: object, *, thread: bool = False) -> None:
    """Puts a tag on all samples of the process from now on, or of the calling thread."""
    tags = _threads.own.added if thread else _process_tags
    _text_of({**tags, key: str(value)})  # Refuses a bad tag before anything has changed.
    tags[key] = str(value)
    _publish(thread)


def remove_tag(key: str, *, thread: bool = False) -> None:
    """Undoes `add_tag`. A key that was not added is ignored."""
    tags = _threads.own.added if thread else _process_tags
    tags.pop(key, None)
    _publish(thread)
