"""Long work reports what it is doing to the `posegauge.progress` logger, at level INFO."""

import logging
from collections.abc import Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")

logger = logging.getLogger(__name__)


def stage(doing: str) -> None:
    logger.info("%s", doing)


def track(items: Sequence[Item], doing: str) -> Iterator[Item]:
    for done, item in enumerate(items):
        logger.info("%s %d/%d", doing, done + 1, len(items))
        yield item
