"""The step that best explains all evidence, where each sample may match any of its candidates or none."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from posegauge.compiled import bare, kernel, lean
from posegauge.estimate.cues.cue import Evidence
from posegauge.estimate.options import DESCENT
from posegauge.geometry.poses import Floats, Indices

# A compiled loop cannot read a record that holds other records.
_NO_MATCH, _OVERSHOOT, _SETTLED_MM = DESCENT.no_match, DESCENT.overshoot, DESCENT.settled_mm
# In widths.
_FARTHEST = 3.5
# The rows of a sample's moments. The last is scratch space.
_MOMENTS = 7
_TOTAL, _MEAN, _SQUARE, _SIGN, _SIGNED, _SIGN_SQUARE, _PREDICTED = range(_MOMENTS)


@dataclass(frozen=True, eq=False)
class Alignment:
    """`support` is each cue's mean log odds of a match, and `scatter` the spread of its matches in its own unit."""

    step: Floats
    shifts: Floats
    information: Floats
    support: Floats
    scatter: Floats


class Samples(NamedTuple):
    """All cues' evidence, with a column for each sample, so that the loops over them are vectorised."""

    jacobians: Floats
    candidates: Floats
    walls: Floats
    ends: Indices
    """A cue's columns lie between its end and the next."""
    peaks: Indices
    """The most candidates that a sample of each cue has."""


class Aligner:
    def __init__(self, evidence: Sequence[Evidence], expected: Floats, slack: Floats) -> None:
        """A state is a step and then each cue's edge shift. It is `expected`, give or take `slack`."""
        self._prior = np.stack([expected, slack**-2.0])
        self._samples = _in_columns(
            np.concatenate([each.jacobians for each in evidence]),
            np.concatenate([each.candidates for each in evidence], axis=1),
            np.concatenate([each.walls for each in evidence]),
            np.cumsum([0, *(len(each.jacobians) for each in evidence)]),
        )

    def align(self, start: Floats, widths: Floats, trust: Floats) -> Alignment:
        """`widths`, (iterations, cues), is how far a match may lie. `trust` weighs the cues."""
        state, normal, support, scatter = _iterate(self._samples, self._prior, start, widths, trust)
        information = normal[:6, :6] - normal[:6, 6:] @ np.linalg.solve(normal[6:, 6:], normal[6:, :6])
        return Alignment(state[:6], state[6:], information, support, scatter)


@kernel
def _in_columns(jacobians: Floats, candidates: Floats, walls: Floats, ends: Indices) -> Samples:
    columns, peaks = np.zeros((3, candidates.shape[2], len(walls))), np.zeros(len(ends) - 1, np.intp)
    for cue in range(len(peaks)):
        for row in range(ends[cue], ends[cue + 1]):
            for peak in range(candidates.shape[2]):
                if candidates[1, row, peak] == 0:
                    break
                peaks[cue] = max(peaks[cue], peak + 1)
                for which in range(3):
                    columns[which, peak, row] = candidates[which, row, peak]
    return Samples(jacobians.T.copy(), columns, walls, ends, peaks)


@kernel
def _iterate(
    samples: Samples, prior: Floats, start: Floats, widths: Floats, trust: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Bright regions grow in an image, so each cue also has a shift that moves its edges by their biases.

    `prior` holds the expected step and shifts, and their inverse variances.
    """
    state, normal = start.copy(), np.diag(prior[1])
    support, scatter, moments = np.zeros(len(trust)), np.zeros(len(trust)), np.empty((_MOMENTS, len(samples.walls)))
    for iteration in range(len(widths)):
        normal, pull = np.diag(prior[1]), prior[1] * (prior[0] - state)
        for cue in range(len(trust)):
            own = slice(samples.ends[cue], samples.ends[cue + 1])
            _match(samples, cue, state, widths[iteration, cue], moments)
            _add_equations(samples, cue, moments, trust[cue] / widths[iteration, cue] ** 2, normal, pull)
            scatter[cue] = np.sqrt(_sum(moments[_SQUARE, own]) / (_sum(moments[_TOTAL, own]) + 1e-9))
        step, is_plain = np.linalg.solve(normal, pull), iteration % 2 == 0
        state += step if is_plain else _OVERSHOOT * step
        if is_plain and (widths[iteration] == widths[-1]).all() and np.abs(step).max() < _SETTLED_MM:
            break
    for cue in range(len(trust)):
        matched = moments[_TOTAL, samples.ends[cue] : samples.ends[cue + 1]]
        support[cue] = -np.log1p(-matched).sum() / max(len(matched), 1) / np.log1p(1 / _NO_MATCH)
    return state, normal, support, scatter


@bare
def _match(samples: Samples, cue: int, state: Floats, width: float, moments: Floats) -> None:
    """Fills the cue's columns of `moments`: sums over each sample's candidates, weighted by the chance of each."""
    own = slice(samples.ends[cue], samples.ends[cue + 1])
    predicted, walls, shift = moments[_PREDICTED, own], samples.walls[own], state[6 + cue]
    moments[:, own] = 0
    for axis in range(6):
        slopes, move = samples.jacobians[axis, own], state[axis]
        for row in range(len(predicted)):
            predicted[row] += slopes[row] * move
    total, mean, square = moments[_TOTAL, own], moments[_MEAN, own], moments[_SQUARE, own]
    sign, signed, sign_square = moments[_SIGN, own], moments[_SIGNED, own], moments[_SIGN_SQUARE, own]
    for side in range(1 + (_sum(walls) > 0)):
        for peak in range(samples.peaks[cue]):
            offsets, strengths = samples.candidates[0, peak, own], samples.candidates[1, peak, own]
            signs = samples.candidates[2, peak, own]
            for row in range(len(predicted)):
                miss = offsets[row] + side * walls[row] - predicted[row] - signs[row] * shift
                weight = strengths[row] * _gaussian(miss / width) * ((side == 0) | (walls[row] > 0))
                total[row] += weight
                mean[row] += weight * miss
                square[row] += weight * miss * miss
                sign[row] += weight * signs[row]
                signed[row] += weight * signs[row] * miss
                sign_square[row] += weight * signs[row] * signs[row]
    for row in range(len(predicted)):
        predicted[row] = 1 / (total[row] + _NO_MATCH)
    for which in range(_PREDICTED):
        moment = moments[which, own]
        for row in range(len(moment)):
            moment[row] *= predicted[row]


@lean
def _gaussian(deviation: float) -> float:
    """Zero far out. It is a power of a short series, since numpy's exponential cannot be vectorised here."""
    x = min(deviation * deviation, _FARTHEST**2) / 64
    root = 1 - x * (1 - x * (1 / 2 - x * (1 / 6 - x * (1 / 24 - x / 120))))
    return root**32 * (abs(deviation) < _FARTHEST)


@bare
def _add_equations(samples: Samples, cue: int, moments: Floats, weight: float, normal: Floats, pull: Floats) -> None:
    own, shift = slice(samples.ends[cue], samples.ends[cue + 1]), 6 + cue
    for axis in range(6):
        slopes = samples.jacobians[axis, own]
        pull[axis] += weight * _dot(slopes, moments[_MEAN, own])
        normal[axis, shift] = normal[shift, axis] = weight * _dot(slopes, moments[_SIGN, own])
        for other in range(axis + 1):
            others, totals, product = samples.jacobians[other, own], moments[_TOTAL, own], 0.0
            for row in range(len(slopes)):
                product += totals[row] * slopes[row] * others[row]
            normal[axis, other] = normal[other, axis] = normal[axis, other] + weight * product
    pull[shift] += weight * _sum(moments[_SIGNED, own])
    normal[shift, shift] += weight * _sum(moments[_SIGN_SQUARE, own])


@lean
def _dot(one: Floats, other: Floats) -> float:
    result = 0.0
    for row in range(len(one)):
        result += one[row] * other[row]
    return result


@lean
def _sum(values: Floats) -> float:
    result = 0.0
    for row in range(len(values)):
        result += values[row]
    return result
