"""How far the reference itself may be from the truth."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from posegauge.distributions import normal_quantile
from posegauge.geometry.poses import Floats, Indices, Poses, invert

MARGIN_IN_SIGMAS = normal_quantile(0.975)
END_IN_SIGMAS = normal_quantile(0.95)
"""Only the worse end of an interval can spoil a pass, so each end is a one-sided 95 % bound."""


@dataclass(frozen=True, eq=False)
class Doubt:
    """`margins_mm` bound each pair's reference in any direction, at 95 %.

    `ends`, (instances, k, 4, 4), move an instance's reference, in its own frame, to the ends of the fitted
    correction's intervals. `instance` gives each pair's row of them.
    `spreads_mm`, where known, are the standard deviations along one direction, which is all that can change an error.
    """

    margins_mm: Floats
    instance: Indices
    ends: Poses
    spreads_mm: Floats | None = None

    @property
    def deviations_mm(self) -> Floats:
        return self.margins_mm / MARGIN_IN_SIGMAS if self.spreads_mm is None else self.spreads_mm

    @classmethod
    def of_margins(cls, margins_mm: Floats) -> Self:
        return cls(margins_mm, np.zeros(len(margins_mm), dtype=np.intp), np.empty((1, 0, 4, 4)))

    def moved(self, moves: Poses) -> Self:
        """For references that have been moved in their own frames, one move an instance."""
        if self.ends.shape[1] == 0:
            return self
        return replace(self, ends=invert(moves)[:, None] @ self.ends @ moves[:, None])
