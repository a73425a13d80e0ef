"""Spread work over the cores. The pieces do not depend on how many there are, so neither do the results."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import cv2
import numba

from posegauge.progress import track

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def in_threads(work: Callable[[Item], Outcome], items: Sequence[Item], doing: str = "") -> list[Outcome]:
    """In the items' order. `cv2.setNumThreads` and NUMBA_NUM_THREADS both limit the number of threads.

    `doing` names the work in reports of its progress.
    """
    count = min(cv2.getNumThreads(), numba.config.NUMBA_NUM_THREADS, len(items))  # type: ignore[attr-defined]
    awaited = track(items, doing) if doing else items
    if count <= 1:
        return [work(item) for item in awaited]
    pool = ThreadPoolExecutor(count)
    try:
        outcomes = pool.map(work, items)
        return [next(outcomes) for _ in awaited]
    finally:
        pool.shutdown(cancel_futures=True)


def in_pieces(work: Callable[[slice], Outcome], count: int, size: int) -> list[Outcome]:
    """`work` for each run of `size` rows among `count`, and at least once."""
    return in_threads(work, [slice(first, first + size) for first in range(0, max(count, 1), size)])
