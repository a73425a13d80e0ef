"""Confidence bounds on a share whose successes come in a fixed number of trials.

Parts in one frame share light and pose, so only trials are independent. The bound is Gaffke's: give
the trials, and one more that failed entirely, random exponential weights, and take a quantile of the weighted
share. When every trial passes or fails whole it equals Clopper and Pearson's exact bound.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from posegauge.geometry.poses import Floats

CONFIDENCE = 0.95

# The midpoints of the integral in `_chance_below`, in stretches, so that it can stop once it has died away.
_STEP = 0.15
_FREQUENCIES = np.split((np.arange(2048) + 0.5) * _STEP, [48, 192, 640])
_MOST_TRIALS = 10**7

Tally = tuple[tuple[tuple[float, float], float], ...]
"""((successes, size), how many trials had that outcome)."""


def tally(successes: np.ndarray, sizes: np.ndarray) -> Tally:
    # Shares of a pair must add up to whole pairs again.
    successes, sizes = (each[sizes > 0].round(6) for each in (successes, sizes))
    outcomes = zip(successes.tolist(), sizes.tolist(), strict=True)
    return tuple(sorted(Counter(outcomes).items()))


def share(outcomes: Tally) -> float | None:
    size = sum(size * count for (_, size), count in outcomes)
    return sum(successes * count for (successes, _), count in outcomes) / size if size else None


@lru_cache(maxsize=256)
def lower_bound(outcomes: Tally, confidence: float = CONFIDENCE) -> float:
    """The true share is at least this, with the given one-sided confidence."""
    successes, sizes, counts = _with_one_failed_trial(outcomes)
    if not successes.any():
        return 0.0
    mean = float(counts @ successes / (counts @ sizes))
    spread = math.sqrt(counts @ (successes - mean * sizes) ** 2) / float(counts @ sizes)
    low, high = max(0.0, mean - 7 * spread), mean
    # Seventeen halvings leave the bound within a ten-thousandth of its spread.
    for _ in range(17):
        middle = (low + high) / 2
        is_below = _chance_below(middle, successes, sizes, counts) < 1 - confidence
        low, high = (middle, high) if is_below else (low, middle)
    return float(low)


def upper_bound(outcomes: Tally, confidence: float = CONFIDENCE) -> float:
    failures = tuple(((size - successes, size), count) for (successes, size), count in outcomes)
    return 1 - lower_bound(failures, confidence)


def interval(outcomes: Tally) -> list[float]:
    """Two-sided, at 95 %."""
    return [lower_bound(outcomes, (1 + CONFIDENCE) / 2), upper_bound(outcomes, (1 + CONFIDENCE) / 2)]


def proves(outcomes: Tally, required: float, confidence: float = CONFIDENCE) -> bool:
    return lower_bound(outcomes, confidence) >= required


def perfect_trials_needed(outcomes: Tally, is_proven: Callable[[Tally], bool]) -> int | None:
    """How many more trials with no failure would prove the share."""
    size = max((size for (_, size), _ in outcomes), default=1.0)
    return _least(lambda more: is_proven((*outcomes, ((size, size), more))))


def like_trials_needed(outcomes: Tally, is_proven: Callable[[Tally], bool]) -> int | None:
    """How many more trials like these would prove the share. None if no number would."""
    trials = sum(count for _, count in outcomes)

    def is_enough(more: int) -> bool:
        return is_proven(tuple((each, count * (1 + more / trials)) for each, count in outcomes))

    return _least(is_enough) if trials else None


def _least(is_enough: Callable[[int], bool]) -> int | None:
    if not is_enough(_MOST_TRIALS):
        return None
    most = next(4**power for power in range(13) if is_enough(4**power))
    return bisect_left(range(most), True, key=is_enough)


def _with_one_failed_trial(outcomes: Tally) -> tuple[Floats, Floats, Floats]:
    rows = [(successes, size, count) for (successes, size), count in outcomes if count > 0]
    successes, sizes, counts = np.array([*rows, (0, max((row[1] for row in rows), default=1), 1)], dtype=float).T
    return successes, sizes, counts


def _chance_below(bound: float, successes: Floats, sizes: Floats, counts: Floats) -> float:
    """That a sum of weighted exponentials is negative, by Imhof's inversion of its characteristic function."""
    weights = successes - bound * sizes
    weights /= math.sqrt(counts @ weights**2)
    integral = 0.0
    for frequencies in _FREQUENCIES:
        scaled = np.outer(frequencies, weights)
        envelope = np.exp(-0.5 * np.log1p(scaled**2) @ counts) / frequencies
        integral += _STEP * float(np.sin(np.arctan(scaled) @ counts) @ envelope)
        if envelope[-1] < 1e-6:
            break
    return 0.5 - integral / math.pi
