"""Capability indices and their two-sided 95 % intervals, for limits of plus or minus one value about zero.

The formulas are those of a normal process. docs/gauge.md states them, with the examples that they were checked on.
"""

from typing import NamedTuple

import numpy as np

from posegauge.distributions import TAIL, chi_square_quantile, t_quantile
from posegauge.geometry.poses import Floats
from posegauge.model.tolerances import Estimate

GAUGE_SHARE = 0.2
"""Of the tolerance, which a type 1 study allows the gauge."""

# Beyond these, the share outside three standard deviations is several times that of a normal distribution.
_MOST_SKEW, _MOST_EXCESS_KURTOSIS = 0.6, 1.2
# A normal sample's skew or kurtosis lies this many standard errors out about once in 200.
_CHANCE_IN_ERRORS = 4.0


class Range(NamedTuple):
    value: float
    low: float
    high: float

    @classmethod
    def around(cls, value: float, below: float, above: float) -> "Range":
        return cls(float(value), float(value - below), float(value + above))

    def widened(self, below: float, above: float) -> "Range":
        """By an independent doubt."""
        return Range.around(self.value, np.hypot(self.value - self.low, below), np.hypot(self.high - self.value, above))

    def root(self) -> "Range":
        return Range(*np.sqrt(np.maximum(self, 0)).tolist())

    def size(self) -> "Range":
        """Without its sign. The low end may stay below zero, so that it still shows the whole doubt."""
        return Range(abs(self.value), max(self.low, -self.high), max(self.high, -self.low))

    def as_data(self) -> Estimate:
        return {"value": self.value, "interval": [self.low, self.high]}


def variance_range(variance: float, freedoms: float, tail: float = TAIL) -> Range:
    low, high = (variance * freedoms / chi_square_quantile(freedoms, share) for share in (1 - tail, tail))
    return Range(float(variance), float(low), float(high))


def mean_range(mean: float, standard_error: float, freedoms: float, tail: float = TAIL) -> Range:
    margin = t_quantile(freedoms, 1 - tail) * standard_error
    return Range.around(mean, margin, margin)


def potential(limit: float, deviation: Range) -> Range:
    """Pp, or Cg for the gauge's share of the limit."""
    return Range(*(limit / (3 * each) for each in (deviation.value, deviation.high, deviation.low)))


def centred(limit: float, bias_size: Range, deviation: Range) -> Range:
    """Ppk, or Cgk likewise. The doubts of the bias and of the deviation add in quadrature, as in Bissell's interval."""
    value, *ends = potential(limit - bias_size.value, deviation)
    by_bias = np.array([bias_size.high - bias_size.value, bias_size.value - bias_size.low]) / (3 * deviation.value)
    found = Range(value, min(ends), max(ends)).widened(*by_bias)
    return found._replace(high=min(found.high, potential(limit, deviation).high))


class Form(NamedTuple):
    """A sample's departure from the normal distribution."""

    skew: float
    excess_kurtosis: float

    @classmethod
    def of(cls, deviations: Floats) -> "Form":
        scores = deviations / max(np.sqrt(np.mean(deviations**2)), np.finfo(float).tiny)
        squares = scores * scores
        return cls(float(np.mean(squares * scores)), float(np.mean(squares * squares) - 3))

    def is_normal(self, count: int) -> bool:
        """Unless the departure both matters and is more than `count` independent values show by chance."""
        skew, kurtosis = _CHANCE_IN_ERRORS * np.sqrt(np.array([6, 24]) / count)
        is_skewed = abs(self.skew) > max(_MOST_SKEW, skew)
        # Chance gives a sample long tails far more readily than short ones.
        is_flat = -self.excess_kurtosis > max(_MOST_EXCESS_KURTOSIS, kurtosis / 2)
        return not (is_skewed or is_flat or self.excess_kurtosis > max(_MOST_EXCESS_KURTOSIS, kurtosis))

    def freedoms(self, count: float) -> float:
        """Long tails make a variance less sure than its degrees of freedom say."""
        return max(1.0, count / (1 + max(self.excess_kurtosis, 0) / 2))
