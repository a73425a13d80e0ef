"""Work on long arrays a batch at a time, so that their temporaries stay small and in the processor's cache."""

from collections.abc import Callable

import numpy as np

BATCH = 4096


def in_batches(work: Callable[[slice], np.ndarray], count: int) -> np.ndarray:
    """The joined results of `work` on all `count` rows."""
    return np.concatenate([work(slice(start, start + BATCH)) for start in range(0, max(count, 1), BATCH)])
