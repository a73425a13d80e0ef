"""Work on long arrays a batch at a time, or on a sample of their rows."""

import math
from collections.abc import Callable

import numpy as np

BATCH = 4096


def in_batches(work: Callable[[slice], np.ndarray], count: int) -> np.ndarray:
    """The joined results of `work` on all `count` rows. Its temporaries stay small and in the processor's cache."""
    return np.concatenate([work(slice(start, start + BATCH)) for start in range(0, max(count, 1), BATCH)])


def spread_rows(count: int, most: int) -> np.ndarray:
    """At most so many of `count` rows, evenly spaced from the first to the last."""
    return np.unique(np.linspace(0, count - 1, most).astype(np.intp))


def thinned(count: int, most: int) -> slice:
    """Every n-th of `count` rows, for the least n that leaves at most so many."""
    return slice(None, None, math.ceil(count / most))
