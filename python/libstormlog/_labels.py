"""What a job says of itself. None of it does anything without the preload."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

from ._library import LIBRARY, encode

Function = TypeVar("Function", bound=Callable[..., Any])


def mark(label: str) -> None:
    """Labels a moment."""
    if LIBRARY:
        LIBRARY.mark(encode(label))


def step() -> None:
    """Says that a step of the main loop begins."""
    if LIBRARY:
        LIBRARY.step()


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__qualname__", type(function).__qualname__)


class Phase:
    """A context manager and a decorator. It keeps no state, so it can nest and be shared."""

    def __init__(self, label: str) -> None:
        self._label = encode(label)

    def __enter__(self) -> None:
        if LIBRARY:
            LIBRARY.phase_begin(self._label)

    def __exit__(self, *exception: object) -> None:
        if LIBRARY:
            LIBRARY.phase_end(self._label)

    def __call__(self, function: Function) -> Function:
        """The phase of a coroutine or a generator lasts until it has finished."""

        async def awaiting(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return await function(*arguments, **keywords)

        def yielding(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return (yield from function(*arguments, **keywords))

        def calling(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return function(*arguments, **keywords)

        wrapper: Callable[..., Any] = calling
        if inspect.iscoroutinefunction(function):
            wrapper = awaiting
        elif inspect.isgeneratorfunction(function):
            wrapper = yielding
        return cast(Function, functools.wraps(function)(wrapper))


@overload
def phase(label: str, /) -> Phase: ...
@overload
def phase(function: Function, /) -> Function: ...
def phase(subject: str | Function, /) -> Phase | Function:
    """Labels a stretch: `with phase("load"):`, `@phase("load")`, or `@phase` for its own name."""
    return Phase(name_of(subject))(subject) if callable(subject) else Phase(subject)
