"""The camera-frame correction: a shift, a turn and a range scale, each kept only if the motion shows it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from posegauge.distributions import t_quantile
from posegauge.geometry.poses import Floats, Indices, Mask, invert, nudge, step_between
from posegauge.kinematics.chain import EVERYTHING, RIGID, STEP_UNITS, Chain, ChainFit, fit_chain
from posegauge.kinematics.smooth_errors import SmoothError
from posegauge.model.summaries import CorrectionTerm
from posegauge.optimize.solver import sum_by

NAMES = ("x_mm", "y_mm", "z_mm", "rx_deg", "ry_deg", "rz_deg", "range_scale_percent")

_IS_TURN = np.array([name.endswith("_deg") for name in NAMES])
_SIGNIFICANCE = 0.01
# Points on a sphere lie this many radii from any axis, in the mean square.
_LEVER_IN_RADII = (2 / 3) ** 0.5
_SHOWN_UNITS = STEP_UNITS * np.array([1, 1, 1, *np.degrees([1, 1, 1]), 100])


@dataclass(frozen=True)
class Correction:
    """`values` are the fit with all seven parameters free, in `STEP_UNITS`, turning about `pivot`.

    `from_robot` is the covariance that errors which change smoothly with the pose add to that of the noise.
    """

    values: Floats
    information: Floats
    kept: Mask
    pivot: Floats
    freedoms: int
    from_robot: Floats = field(default_factory=lambda: np.zeros((7, 7)))

    def given(self, free: Mask) -> tuple[Floats, Floats]:
        """The values and their covariance when only these parameters may differ from zero."""
        covariance = np.zeros((7, 7))
        covariance[np.ix_(free, free)] = np.linalg.inv(self.information[np.ix_(free, free)])
        response = covariance @ self.information
        return response @ self.values, covariance + response @ self.from_robot @ response.T

    @property
    def covariance(self) -> Floats:
        return self.given(EVERYTHING)[1]

    def significant(self, always: Mask) -> Mask:
        """The subset of parameters, beside `always`, in which each one is significant at 99 % over the seven."""
        price = t_quantile(self.freedoms, _SIGNIFICANCE / (2 * len(NAMES))) ** 2

        def cost(free: Mask) -> float:
            left_over = self.values - self.given(free)[0]
            return float(left_over @ self.information @ left_over + price * (free & ~always).sum())

        if cost(always) <= price:
            return always
        return min(np.unique(np.array(list(product([False, True], repeat=7))) | always, axis=0), key=cost)

    def applied(self, chain: Chain) -> Chain:
        step = self.given(self.kept)[0] * STEP_UNITS
        return Chain(nudge(step, self.pivot) @ chain.left, chain.right, chain.range_scale + float(step[6]))

    @property
    def net_shift_mm(self) -> Floats:
        """What the kept shift and range scale together do at the middle of the work volume."""
        step = self.given(self.kept)[0] * STEP_UNITS
        return step[:3] + step[6] * self.pivot

    def describe(self) -> dict[str, CorrectionTerm]:
        """Each parameter beside those that were kept, with the half-width of its 95 % interval."""
        described: dict[str, CorrectionTerm] = {}
        for index, name in enumerate(NAMES):
            values, covariance = self.given(self.kept | (np.arange(7) == index))
            margin = t_quantile(self.freedoms, 0.975) * np.sqrt(abs(covariance[index, index]))
            described[name] = {
                "value": float(values[index] * _SHOWN_UNITS[index]),
                "margin": float(margin * _SHOWN_UNITS[index]),
                "significant": bool(self.kept[index]),
            }
        return described


def clear_terms(described: Mapping[str, CorrectionTerm] | None) -> dict[str, CorrectionTerm]:
    """Those that are significant, and larger than the robot's error could make them."""
    return {
        name: term
        for name, term in (described or {}).items()
        if term["significant"] and abs(term["value"]) > term["margin"]
    }


def find_correction(fit: ChainFit, given: Chain, trials: Indices, always: Mask) -> Correction:
    """How a fit with all seven parameters free differs from the given chain, and in which of them significantly.

    Real errors are not noise, so the best hand-eye transform depends on how turns are weighed against shifts. A turn
    or a shift does not count if it vanishes when turns are weighed by what they do to the part, as in `calibrate`.
    """
    by_noise = _difference(fit, given, trials)
    kept = by_noise.significant(always)
    if kept.sum() > always.sum():
        links = replace(fit.links, lever_mm=_LEVER_IN_RADII * float(np.median(fit.links.observed.radii)))
        start = fit.chain if kept[-1] else replace(fit.chain, range_scale=given.range_scale)
        confirmed = _difference(fit_chain(links, start, kept | RIGID), given, trials).significant(always)
        kept = kept & np.where(_IS_TURN, confirmed[_IS_TURN].any(), confirmed[~_IS_TURN].any())
    smooth = SmoothError.of(fit, np.unique(trials[fit.links.observed.frame], return_inverse=True)[1])
    return replace(by_noise, kept=kept, from_robot=smooth.covariance if smooth.is_evident else by_noise.from_robot)


def _difference(fit: ChainFit, given: Chain, trials: Indices) -> Correction:
    step = step_between(fit.chain.left[0] @ invert(given.left[0]), np.eye(4), fit.pivots[0])
    values = np.append(step, fit.chain.range_scale - given.range_scale) / STEP_UNITS
    trials = np.unique(trials[fit.links.observed.frame], return_inverse=True)[1]
    freedoms = max(1, min(3 * int(trials.max()), 6 * (len(trials) - len(fit.chain.right)) - 7))
    return Correction(values, _information(fit, trials), EVERYTHING, fit.pivots[0], freedoms)


def _information(fit: ChainFit, trials: Indices) -> Floats:
    """The inverse covariance, widened wherever errors that a whole trial shares make the plain one too tight."""
    equations = fit.solution.equations
    variances, directions = np.linalg.eigh(equations.covariances[0][0])
    whiten = directions / np.sqrt(np.abs(variances))
    pulls = sum_by(trials, equations.influences(fit.restored_residuals)[:, :7], trials.max() + 1) @ whiten
    excess, directions = np.linalg.eigh(pulls.T @ pulls)
    whiten = whiten @ directions / np.sqrt(np.maximum(excess, max(1.0, excess.mean())))
    return whiten @ whiten.T
