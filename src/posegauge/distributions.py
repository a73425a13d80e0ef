"""Quantiles of the F distribution, and of Student's t and chi-square, which are cases of it.

scipy has these too, but importing it would be a sixth of a usual command's time. The tests compare the two.
"""

import math
from functools import lru_cache

import numpy as np

TAIL = 0.025
"""What a 95 % interval leaves on either side."""

# Takahasi and Mori's double-exponential rule for an integral from zero to infinity.
_STEP = 1 / 32
_GRID = np.arange(-4, 2, _STEP)
_NODES = np.exp(np.pi / 2 * np.sinh(_GRID))
_WEIGHTS = _STEP * np.pi / 2 * np.cosh(_GRID) * _NODES
_PRECISION = 1e-9
_MOST_STEPS = 100
# Its exponential is still a finite number.
_LARGEST_LOG = 650


def t_quantile(freedoms: float, share: float) -> float:
    """The value below which this share of Student's t lies."""
    return math.copysign(math.sqrt(f_quantile(1, freedoms, abs(2 * share - 1))), share - 0.5)


def normal_quantile(share: float) -> float:
    return t_quantile(math.inf, share)


def chi_square_quantile(freedoms: float, share: float) -> float:
    return freedoms * f_quantile(freedoms, math.inf, share)


@lru_cache(maxsize=256)
def f_quantile(freedoms: float, other_freedoms: float, share: float) -> float:
    """For a ratio of two variances, the second of which may be exact. NaN if one has no degree of freedom."""
    if not (0 < freedoms < math.inf and other_freedoms > 0 and 0 <= share <= 1):
        return math.nan
    if share in (0, 1):
        return math.inf if share else 0.0
    ratio = _LogRatio(freedoms / 2, other_freedoms / 2)
    below, above = ratio.tail(0, -1), ratio.tail(0, 1)
    side = -1 if share < below / (below + above) else 1
    wanted = math.log((below + above) * (share if side < 0 else 1 - share))
    # The logarithm of a tail is concave, so Newton's method converges on it. No step may go far past the last.
    place = 0.0
    for _ in range(_MOST_STEPS):
        tail = ratio.tail(place, side)
        step = tail * (float(ratio.log_density(np.array(place))) + math.log(tail) - wanted)
        place += side * min(step, max(ratio.spread, abs(place) / 2))
        if abs(step) < _PRECISION * ratio.spread:
            break
    return math.exp(place)


class _LogRatio:
    """The distribution of log F, whose peak is at zero. `first` and `second` are half the degrees of freedom."""

    def __init__(self, first: float, second: float) -> None:
        self._first, self._second = first, second
        self.spread = math.sqrt(1 / first + 1 / second)

    def log_density(self, places: np.ndarray) -> np.ndarray:
        """Relative to the peak."""
        growth, total = np.expm1(np.minimum(places, _LARGEST_LOG)), self._first + self._second
        if math.isinf(total):
            return self._first * (places - growth)
        return self._first * places - total * np.log1p(self._first / total * growth)

    def tail(self, place: float, side: int) -> float:
        """The integral of the density on one side of a place, as a multiple of the density there."""
        logs = self.log_density(place + side * self.spread * _NODES) - self.log_density(np.array(place))
        return self.spread * float(np.exp(logs) @ _WEIGHTS)
