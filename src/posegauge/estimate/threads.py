"""Spread work over the cores. Each item and each row is worked on alone, so results do not depend on their number."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

import cv2
import numba
from threadpoolctl import ThreadpoolController

from posegauge.progress import track

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Enough that no core waits long for the last piece.
_PIECES_A_CORE = 3

# In a pool's own threads, this holds the pool.
_worker = threading.local()
_limiting = threading.Lock()


def in_threads(work: Callable[[Item], Outcome], items: Sequence[Item], doing: str = "") -> list[Outcome]:
    """In the items' order. `cv2.setNumThreads` and NUMBA_NUM_THREADS both limit the number of threads.

    `doing` names the work in reports of its progress. Work within the work shares the same threads.
    """
    awaited = track(items, doing) if doing else items
    if _cores() == 1:
        return [work(item) for item in awaited]
    if hasattr(_worker, "pool"):
        return _with_help(_worker.pool, work, items)
    pool: ThreadPoolExecutor = ThreadPoolExecutor(_cores(), initializer=lambda: setattr(_worker, "pool", pool))
    try:
        outcomes = pool.map(work, items)
        return [next(outcomes) for _ in awaited]
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def without_blas_threads() -> Iterator[None]:
    """After each small product those would spin, on the cores that these threads need."""
    with ExitStack() as undoing:
        # The limit is the whole process's, so of several callers only the first may set and lift it.
        if _limiting.acquire(blocking=False):
            undoing.callback(_limiting.release)
            undoing.enter_context(_libraries().limit(limits=1, user_api="blas"))
        yield


def side_by_side(*jobs: Callable[[], Any]) -> list[Any]:
    return in_threads(lambda job: job(), jobs)


def in_pieces(work: Callable[[slice], Outcome], count: int, least_size: int) -> list[Outcome]:
    """`work` for runs of rows that cover `count`, and at least once."""
    pieces = min(count // least_size, _PIECES_A_CORE * _cores())
    if pieces <= 1 or _cores() == 1:
        return [work(slice(0, count))]
    size = math.ceil(count / pieces)
    return in_threads(work, [slice(first, first + size) for first in range(0, count, size)])


def _with_help(pool: ThreadPoolExecutor, work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """Idle threads take items from the end. This one does all the others, so it never waits for work not begun."""
    offers = {row: pool.submit(work, items[row]) for row in reversed(range(1, len(items)))}
    own = {row: work(item) for row, item in enumerate(items) if row == 0 or offers[row].cancel()}
    return [own[row] if row in own else offers[row].result() for row in range(len(items))]


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def _cores() -> int:
    return int(max(min(cv2.getNumThreads(), numba.config.NUMBA_NUM_THREADS), 1))  # type: ignore[attr-defined]
