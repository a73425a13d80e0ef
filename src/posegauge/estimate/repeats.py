"""Keep the best of poses that are the same. Each stage says what the same means to it."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def without_repeats(best_first: Iterable[Item], repeats: Callable[[Item, Item], object]) -> Iterator[Item]:
    """`repeats` is asked about an item and a better one that was kept."""
    kept: list[Item] = []
    for item in best_first:
        if not any(repeats(item, better) for better in kept):
            kept.append(item)
            yield item
