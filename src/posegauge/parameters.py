"""Messages name a function's parameters. The command line spells them as flags, and a study as keys."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

Spelling: TypeAlias = Callable[[str, object], str]
"""From a parameter's name and a value, or None for the name alone, to what the user would write."""


def in_python(name: str, value: object) -> str:
    return f"`{name}`" if value is None else f"{name}={value!r}"


_spelling: ContextVar[Spelling] = ContextVar("spelling", default=in_python)


def parameter(name: str, value: object = None) -> str:
    """A parameter, with or without a value, as the caller of this run spells it."""
    return _spelling.get()(name, value)


@contextmanager
def spelt(spelling: Spelling) -> Iterator[None]:
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)
