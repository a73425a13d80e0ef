"""Soft matches of many pieces of evidence at once. A piece's state is its step, its edge shift and its inset."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from posegauge.estimate.cues.cue import Evidence
from posegauge.geometry.poses import Floats

STATE = 8
INSET = 7

_NO_MATCH = 0.1
# A match this many widths to either side of the outline is one by chance.
_CHANCE_WIDTHS = (-5.0, 5.0)


@dataclass(frozen=True, eq=False)
class Equations:
    """Each piece's normal equations, as if its samples were independent, and the sums of its matches."""

    normals: Floats
    pulls: Floats
    matched: Floats
    squares: Floats


class Matcher:
    def __init__(self, evidence: Sequence[Evidence]) -> None:
        self.counts = np.array([len(each.jacobians) for each in evidence])
        self._piece = np.repeat(np.arange(len(evidence)), self.counts)
        self._jacobians = np.concatenate([each.jacobians for each in evidence])
        candidates = np.concatenate([each.candidates for each in evidence], axis=1)
        walls = np.concatenate([each.walls for each in evidence])
        rows, peaks = np.nonzero(candidates[1])
        found, beside = candidates[:, rows, peaks], np.flatnonzero(walls[rows] > 0)
        at_walls = found[:, beside] + np.outer([1, 0, 0], walls[rows[beside]])
        self._rows = np.append(rows, rows[beside])
        self._offsets, self._strengths, self._signs = np.hstack([found, at_walls])

    def equations(self, states: Floats, widths: Floats) -> Equations:
        """`widths` is how far a match may lie, for each piece."""
        misses, weights = self._weighed(states, widths)
        total = self._by_sample(weights)
        means, signs = (self._by_sample(weights * each) / np.maximum(total, 1e-300) for each in (misses, self._signs))
        shares = total / (total + _NO_MATCH)
        rows = (
            np.column_stack([self._jacobians, signs, np.ones(len(means)), means])
            * (np.sqrt(shares) / widths[self._piece])[:, None]
        )
        ends = np.append(0, np.cumsum(self.counts))
        sums = np.array([rows[start:stop].T @ rows[start:stop] for start, stop in pairwise(ends)])
        squares = self._by_sample(weights * misses**2) / (total + _NO_MATCH)
        return Equations(sums[:, :STATE, :STATE], sums[:, :STATE, STATE], *map(self._by_piece, (shares, squares)))

    def support(self, states: Floats, widths: Floats) -> Floats:
        """The share of each piece's samples that match, among those that would not by chance."""

        def share(aside: float) -> Floats:
            total = self._by_sample(self._weighed(states, widths, aside)[1])
            return self._by_piece(total / (total + _NO_MATCH)) / np.maximum(self.counts, 1)

        chance = np.mean([share(aside) for aside in _CHANCE_WIDTHS], axis=0)
        return (share(0.0) - chance) / (1 - chance)

    def _weighed(self, states: Floats, widths: Floats, aside: float = 0.0) -> tuple[Floats, Floats]:
        predicted = np.vecdot(self._jacobians, states[self._piece, :6]) + states[self._piece, INSET]
        piece = self._piece[self._rows]
        misses = self._offsets - predicted[self._rows] - self._signs * states[piece, 6]
        return misses, self._strengths * np.exp(-0.5 * np.minimum((misses / widths[piece] - aside) ** 2, 200))

    def _by_sample(self, values: Floats) -> Floats:
        return np.bincount(self._rows, values, len(self._piece)).astype(float)

    def _by_piece(self, values: Floats) -> Floats:
        return np.bincount(self._piece, values, len(self.counts)).astype(float)
