"""Errors that change smoothly with the robot's pose, as an uncalibrated arm's do.

They are not independent between frames, so more poses do not average them out of a fitted chain. They are modelled as
random shifts that are linear in the rotation and quadratic in the position, with a size that the residuals give.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from posegauge.geometry.poses import Floats, Indices
from posegauge.kinematics.chain import STEP_UNITS, ChainFit
from posegauge.kinematics.error_terms import monomials
from posegauge.optimize.solver import sum_by

# An arm's error changes about as much over this distance as over a turn of one radian.
_REACH_MM = 700.0
# The smooth error's variance as a multiple of the noise's. Those under the first make no difference.
_RATIOS = np.geomspace(1e-3, 1e3, 25)
# Noise alone gains this much log-likelihood in under 1 % of runs.
_EVIDENT = 3.0
# Most of an arm's error is the same throughout a work volume. In simulated arms the whole is up to about this many
# times the part that changes, and its turn, taken at the reach, is this share of its shift.
_WHOLE_OVER_CHANGING, _TURN_SHARE = 10.0, 0.65
# A calibrated arm's. Under a camera's usual noise, a hundred poses cannot tell it from none.
_USUAL_ERROR_MM = 0.2
# With few poses the error that changes passes for noise. In simulated arms of up to 1.5 mm, the whole error that hides
# so is covered by this many standard errors of the residuals' mean.
_HIDDEN_STANDARD_ERRORS = 20.0
# Few arms are worse. Smooth residuals that suggest more are the camera's, and say nothing of the arm's steady error.
_MOST_ERROR_MM = 3.0


@dataclass(frozen=True, eq=False)
class SmoothError:
    """`patterns` has a row for each trial, and `trials` numbers the fit's links.

    `size_mm` is a sigma of the part that changes, and `noise_mm` one of the residuals.
    """

    fit: ChainFit
    trials: Indices
    patterns: Floats
    size_mm: float
    noise_mm: float
    is_evident: bool

    @classmethod
    def of(cls, fit: ChainFit, trials: Indices) -> Self:
        count, weights = trials.max() + 1, fit.solution.weights[:, :1]
        values = np.column_stack(
            [fit.residuals[:, :3], fit.links.observed.centres, fit.links.middle[:, :3, :3].reshape(-1, 9)]
        )
        means = sum_by(trials, weights * values, count) / sum_by(trials, weights, count)
        shifts, places, rotations = np.split(means - means.mean(axis=0), [3, 6], axis=1)
        # An outlier frame must not pass for noise.
        limit = 3 * np.median(np.abs(shifts), axis=0) / 0.675 + 1e-9
        shifts = shifts.clip(-limit, limit)
        patterns = np.column_stack([places / _REACH_MM, monomials(places / _REACH_MM, 2), rotations / 2**0.5])
        patterns -= patterns.mean(axis=0)
        directions, strengths, _ = np.linalg.svd(patterns, full_matrices=False)
        gains = 1 + np.outer(_RATIOS, strengths**2)
        noises = np.square(shifts).sum(axis=0) - (1 - 1 / gains) @ np.square(directions.T @ shifts)
        noises = np.maximum(noises, 1e-12) / max(count - 1, 1)
        likelihoods = -((count - 1) * np.log(noises).sum(axis=1) + 3 * np.log(gains).sum(axis=1)) / 2
        size = np.average(np.sqrt(_RATIOS * noises.mean(axis=1)), weights=np.exp(likelihoods - likelihoods.max()))
        is_evident = bool(likelihoods.max() - likelihoods[0] > _EVIDENT)
        return cls(fit, trials, patterns, float(size), float(np.sqrt(noises[0].mean())), is_evident)

    @property
    def covariance(self) -> Floats:
        """Of the left end's seven parameters, in `STEP_UNITS`, from the part of the error that changes."""
        equations, count = self.fit.solution.equations, len(self.trials)
        responses = [
            self.patterns.T
            @ sum_by(self.trials, equations.influences(np.tile(axis, (count, 1)))[:, :7], len(self.patterns))
            for axis in np.eye(3, 6)
        ]
        return self.size_mm**2 * sum((each.T @ each for each in responses), np.zeros((7, 7)))

    @property
    def possible_mm(self) -> float:
        """The arm's whole error to allow for: what the residuals show or could hide, and at least the usual one."""
        least = min(_USUAL_ERROR_MM, _WHOLE_OVER_CHANGING * self.noise_mm)
        hidden = _HIDDEN_STANDARD_ERRORS * self.noise_mm / np.sqrt(len(self.patterns))
        return float(np.clip(max(_WHOLE_OVER_CHANGING * self.size_mm, hidden), least, _MOST_ERROR_MM))

    def whole_covariance(self, whole_mm: float) -> Floats:
        """Like `covariance`, for an arm with this much error in all. Its steady part leaves no residual."""
        changing = self if self.is_evident else replace(self, size_mm=whole_mm / _WHOLE_OVER_CHANGING)
        steady = whole_mm * np.repeat([1, _TURN_SHARE / _REACH_MM, 0], [3, 3, 1]) / STEP_UNITS
        return changing.covariance + np.diag(steady**2)
