"""A test of a share that keeps its confidence however often the user looks at it and adds trials.

The evidence against "the share is r" is a mixture of likelihood ratios, each for some other share. While the
claim holds, its mean cannot grow, so by Ville's inequality it ever reaches 1 / doubt with a chance of at most doubt.
A trial that partly fails enters linearly, so the failures within a trial may depend on each other in any way.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from posegauge.evaluate.statistics.bounds import CONFIDENCE, Tally
from posegauge.geometry.poses import Floats

# Nodes on 0..1 that crowd towards both ends, so that a cell barely off the requirement is decided in the end.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(96)
_NODES, _WEIGHTS = (_NODES + 1) / 2, _WEIGHTS / 2
# The weight on a cell that never fails. More would shorten a clean run, and lengthen every other.
_FLAWLESS = 0.4
_HALVINGS = 24


@lru_cache(maxsize=4096)
def proves(outcomes: Tally, required: float, confidence: float = CONFIDENCE) -> bool:
    """Whether the share is above the required one. Rivals fail less often than allowed, and most far less."""
    failure_rates = (1 - required) * np.append(0, _NODES)
    weights = np.append(_FLAWLESS, (1 - _FLAWLESS) * 2 * (1 - _NODES) * _WEIGHTS)
    return _is_enough(outcomes, required, failure_rates, weights, confidence)


def refutes(outcomes: Tally, required: float, confidence: float = CONFIDENCE) -> bool:
    """Whether the share is below the required one. The rivals' failure rates are even on a log scale, up to 1."""
    return _is_enough(outcomes, required, (1 - required) ** _NODES, _WEIGHTS, confidence)


def lower_bound(outcomes: Tally, confidence: float = CONFIDENCE) -> float:
    """The highest share that these trials prove."""
    return _edge(lambda share: proves(outcomes, share, confidence), holds=0.0, fails=1.0)


@lru_cache(maxsize=256)
def upper_bound(outcomes: Tally, confidence: float = CONFIDENCE) -> float:
    """The lowest share that these trials refute."""
    return _edge(lambda share: refutes(outcomes, share, confidence), holds=1.0, fails=0.0)


def _is_enough(outcomes: Tally, required: float, failure_rates: Floats, weights: Floats, confidence: float) -> bool:
    rows = [(successes, size, count) for (successes, size), count in outcomes if count > 0]
    if not rows:
        return False
    successes, sizes, counts = np.array(rows, dtype=float).T
    gains = np.outer(successes, (1 - failure_rates) / required - 1)
    gains += np.outer(sizes - successes, failure_rates / (1 - required) - 1)
    # A trial with fewer parts than the largest stakes less, since the share is one of poses and not of trials.
    ratios = np.maximum(1 + gains / sizes.max(), np.finfo(float).tiny)
    return bool(np.logaddexp.reduce(counts @ np.log(ratios) + np.log(weights)) >= -np.log(1 - confidence))


def _edge(test: Callable[[float], bool], holds: float, fails: float) -> float:
    for _ in range(_HALVINGS):
        middle = (holds + fails) / 2
        holds, fails = (middle, fails) if test(middle) else (holds, middle)
    return holds
