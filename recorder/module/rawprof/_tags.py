"""Tags for a block of code, a thread or the process."""

import contextlib
import functools
import sys
import types
from typing import Any, AsyncGenerator, Awaitable, Callable, Dict, Generator, TypeVar, cast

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
    made._tokens = {}
    return made


class Tags:
    """What `tag` returns. It may be kept, and entered any number of times, also at once."""

    __slots__ = ("_text", "_tokens")
    _text: str
    _tokens: Dict[int, object]  # By the identity of the text that each entry set.

    def __enter__(self) -> None:
        text = _get() + self._text
        if len(text) > SAFE_LENGTH:
            text = compact(text)
        self._tokens[id(text)] = _set(text)

    def __exit__(self, kind: object, exception: object, traceback: object) -> None:
        try:
            _reset(self._tokens.pop(id(_get())))
        except KeyError:
            self._exit_out_of_order()
        except (ValueError, RuntimeError):
            pass  # The block ends in a copy of the context that it began in.

    def _exit_out_of_order(self) -> None:
        """A later block is still open. A token serves only the task or thread that made it."""
        for key, token in list(self._tokens.items())[::-1]:
            with contextlib.suppress(ValueError, RuntimeError):
                _reset(token)
                self._tokens.pop(key, None)
                return

    def __call__(self, function: _Function) -> _Function:
        import inspect  # It takes longer to import than all the rest.

        if isinstance(function, (staticmethod, classmethod)):
            return cast(_Function, type(function)(self(function.__func__)))
        wrap = _wrap_function
        if inspect.iscoroutinefunction(function):
            wrap = _wrap_coroutine_function
        elif inspect.isgeneratorfunction(function):
            wrap = _wrap_generator_function
        elif inspect.isasyncgenfunction(function):
            wrap = _wrap_async_generator_function
        tagged = wrap(function, self._text)
        code = getattr(function, "__code__", None)
        if code and code.co_flags & inspect.CO_ITERABLE_COROUTINE:
            tagged = types.coroutine(tagged)
        return cast(_Function, functools.wraps(function)(tagged))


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


def _first_step(generator: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    """Hides the generator from the event loop, which would close it while its wrapper does."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def _wrap_async_generator_function(function: Callable[..., Any], added: str) -> Callable[..., Any]:
    async def tagged(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        steps = _Steps(added)
        generator = function(*args, **kwargs)
        step = _first_step(generator)
        while True:
            try:
                with steps:
                    item = await step
            except StopAsyncIteration:
                return
            try:
                step = generator.asend((yield item))
            except GeneratorExit:
                with steps:
                    await generator.aclose()
                raise
            except BaseException as error:
                step = generator.athrow(error)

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
