"""Long work reports what it is doing to the `posegauge.progress` logger, at level INFO."""

import logging
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

logger = logging.getLogger(__name__)
_outer = ContextVar("outer", default="")


def stage(doing: str) -> None:
    logger.info("%s%s", _outer.get(), doing)


def notice(text: str) -> None:
    """Something that explains a wait. At level WARNING it shows even where no logging is set up, as in a worker."""
    logger.warning("%s", text)


def track(items: Sequence[Item], doing: str) -> Iterator[Item]:
    for done, item in enumerate(items):
        stage(f"{doing} {done + 1}/{len(items)}")
        yield item


def within(items: Sequence[Item], doing: str) -> Iterator[Item]:
    """As `track`, for items that report progress of their own."""
    before = _outer.get()
    try:
        for done, item in enumerate(items):
            _outer.set(f"{before}{doing} {done + 1}/{len(items)}: ")
            yield item
    finally:
        _outer.set(before)
