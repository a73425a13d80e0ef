"""The step that best explains all evidence, where each sample may match any of its candidates or none."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from posegauge.compiled import inlined, kernel, lean
from posegauge.estimate.cues.cue import Evidence
from posegauge.estimate.options import DESCENT
from posegauge.geometry.poses import Floats, Indices

# A compiled loop cannot read a record that holds other records.
_NO_MATCH, _OVERSHOOT, _SETTLED_MM = DESCENT.no_match, DESCENT.overshoot, DESCENT.settled_mm
_LARGEST_PRODUCT = 1e200


@dataclass(frozen=True, eq=False)
class Alignment:
    """`support` is each cue's mean log odds of a match, and `scatter` the spread of its matches in its own unit."""

    step: Floats
    shifts: Floats
    information: Floats
    support: Floats
    scatter: Floats


class Aligner:
    def __init__(self, evidence: Sequence[Evidence], expected: Floats, slack: Floats) -> None:
        """A state is a step and then each cue's edge shift. It is `expected`, give or take `slack`."""
        self._prior = np.stack([expected, slack**-2.0])
        self._jacobians = np.concatenate([each.jacobians for each in evidence])
        self._candidates = np.concatenate([each.candidates for each in evidence], axis=1)
        self._walls = np.concatenate([each.walls for each in evidence])
        self._ends = np.cumsum([0, *(len(each.jacobians) for each in evidence)])

    def align(self, start: Floats, widths: Floats, trust: Floats) -> Alignment:
        """`widths`, (iterations, cues), is how far a match may lie. `trust` weighs the cues."""
        state, normal, support, scatter = _iterate(
            self._jacobians, self._candidates, self._walls, self._ends, self._prior, start, widths, trust
        )
        information = normal[:6, :6] - normal[:6, 6:] @ np.linalg.solve(normal[6:, 6:], normal[6:, :6])
        return Alignment(state[:6], state[6:], information, support, scatter)


@kernel
def _iterate(
    jacobians: Floats,
    candidates: Floats,
    walls: Floats,
    ends: Indices,
    prior: Floats,
    start: Floats,
    widths: Floats,
    trust: Floats,
) -> tuple[Floats, Floats, Floats, Floats]:
    """Bright regions grow in an image, so each cue also has a shift that moves its edges by their biases.

    `prior` holds the expected step and shifts, and their inverse variances.
    """
    state, normal = start.copy(), np.diag(prior[1])
    support, scatter = np.zeros(len(trust)), np.zeros(len(trust))
    for iteration in range(len(widths)):
        normal, pull = np.diag(prior[1]), prior[1] * (prior[0] - state)
        for cue in range(len(trust)):
            (first, end), shift, width = ends[cue : cue + 2], 6 + cue, widths[iteration, cue]
            rows = slice(first, end)
            sums, odds, scatter[cue] = _matched(jacobians[rows], candidates[:, rows], walls[rows], state, shift, width)
            sums *= trust[cue] / width**2
            normal[:6, :6] += sums[:6, :6]
            normal[:6, shift] = normal[shift, :6] = sums[6, :6]
            normal[shift, shift] += sums[6, 6]
            pull[:6] += sums[7, :6]
            pull[shift] += sums[7, 6]
            support[cue] = odds / max(end - first, 1) / np.log1p(1 / _NO_MATCH)
        step, is_plain = np.linalg.solve(normal, pull), iteration % 2 == 0
        state += step if is_plain else _OVERSHOOT * step
        if is_plain and (widths[iteration] == widths[-1]).all() and np.abs(step).max() < _SETTLED_MM:
            break
    return state, normal, support, scatter


@inlined
def _matched(
    jacobians: Floats, candidates: Floats, walls: Floats, state: Floats, shift: int, width: float
) -> tuple[Floats, float, float]:
    """One cue's normal equations, with its shift as the seventh unknown and their right side as the last row.

    Also the log odds of its matches, and their scatter.
    """
    sums, odds, likelihood, squares, matches = np.zeros((8, 8)), 0.0, 1.0, 0.0, 1e-9
    for row in range(len(jacobians)):
        predicted = total = mean = square = sign = signed = sign_square = 0.0
        for axis in range(6):
            predicted += jacobians[row, axis] * state[axis]
        for peak in range(candidates.shape[2]):
            if candidates[1, row, peak] == 0:
                break
            own_sign = candidates[2, row, peak]
            for side in range(1 + (walls[row] > 0)):
                miss = candidates[0, row, peak] + side * walls[row] - predicted - own_sign * state[shift]
                if abs(miss) < 3.5 * width:
                    weight = candidates[1, row, peak] * np.exp(-0.5 * (miss / width) ** 2)
                    total, mean, square = total + weight, mean + weight * miss, square + weight * miss * miss
                    sign, signed = sign + weight * own_sign, signed + weight * own_sign * miss
                    sign_square += weight * own_sign * own_sign
        if total == 0:
            continue
        # A logarithm for each sample would take as long as all the rest.
        likelihood *= 1 + total / _NO_MATCH
        if likelihood > _LARGEST_PRODUCT:
            odds, likelihood = odds + np.log(likelihood), 1.0
        share = 1 / (total + _NO_MATCH)
        squares, matches = squares + share * square, matches + share * total
        slopes = _six(jacobians[row])
        for axis in range(6):
            for other in range(6):
                sums[axis, other] += share * total * slopes[axis] * slopes[other]
            sums[6, axis] += share * sign * slopes[axis]
            sums[7, axis] += share * mean * slopes[axis]
        sums[6, 6] += share * sign_square
        sums[7, 6] += share * signed
    return sums, odds + np.log(likelihood), np.sqrt(squares / matches)


@lean
def _six(values: Floats) -> tuple[float, ...]:
    return values[0], values[1], values[2], values[3], values[4], values[5]
