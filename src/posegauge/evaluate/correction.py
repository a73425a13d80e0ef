"""The camera-frame correction: a shift, a turn and a range scale, each kept only if the motion shows it."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy.special import stdtrit

from posegauge.geometry.poses import Floats, Indices, Mask, Poses, invert, nudge, step_between
from posegauge.optimize.chain import STEP_UNITS, Chain, ChainFit
from posegauge.optimize.solver import sum_by

NAMES = ("x_mm", "y_mm", "z_mm", "rx_deg", "ry_deg", "rz_deg", "range_scale_percent")

_SIGNIFICANCE = 0.01
_SHOWN_UNITS = STEP_UNITS * np.array([1, 1, 1, *np.degrees([1, 1, 1]), 100])


@dataclass(frozen=True)
class Correction:
    """`values` are the fit with all seven parameters free, in `STEP_UNITS`, turning about `pivot`."""

    values: Floats
    information: Floats
    kept: Mask
    pivot: Floats
    freedoms: int

    def given(self, free: Mask) -> tuple[Floats, Floats]:
        """The values and their covariance when only these parameters may differ from zero."""
        covariance = np.zeros((7, 7))
        covariance[np.ix_(free, free)] = np.linalg.inv(self.information[np.ix_(free, free)])
        return covariance @ self.information @ self.values, covariance

    def applied(self, camera_from_mount: Poses, right: Poses) -> Chain:
        step = self.given(self.kept)[0] * STEP_UNITS
        return Chain((nudge(step, self.pivot) @ camera_from_mount)[None], right, float(step[6]))

    @property
    def net_shift_mm(self) -> Floats:
        """What the kept shift and range scale together do at the middle of the work volume."""
        step = self.given(self.kept)[0] * STEP_UNITS
        return step[:3] + step[6] * self.pivot

    def describe(self) -> dict[str, Any]:
        """Each parameter beside those that were kept, with the half-width of its 95 % interval."""
        described = {}
        for index, name in enumerate(NAMES):
            values, covariance = self.given(self.kept | (np.arange(7) == index))
            margin = stdtrit(self.freedoms, 0.975) * np.sqrt(abs(covariance[index, index]))
            described[name] = {
                "value": float(values[index] * _SHOWN_UNITS[index]),
                "margin": float(margin * _SHOWN_UNITS[index]),
                "significant": bool(self.kept[index]),
            }
        return described


def find_correction(fit: ChainFit, camera_from_mount: Poses, trials: Indices, always: Mask) -> Correction:
    """The subset of parameters, beside `always`, in which each one is significant at 99 % over the seven."""
    step = step_between(fit.chain.left[0] @ invert(camera_from_mount), np.eye(4), fit.pivots[0])
    values = np.append(step, fit.chain.range_scale) / STEP_UNITS
    trials = np.unique(trials[fit.links.observed.frame], return_inverse=True)[1]
    information = _information(fit, trials)
    freedoms = max(1, min(3 * int(trials.max()), 6 * (len(trials) - len(fit.chain.right)) - 7))
    price = stdtrit(freedoms, _SIGNIFICANCE / 14) ** 2
    full = Correction(values, information, always, fit.pivots[0], freedoms)

    def cost(free: Mask) -> float:
        left_over = values - full.given(free)[0]
        return float(left_over @ information @ left_over + price * free.sum())

    subsets = np.unique(np.array(list(product([False, True], repeat=7))) | always, axis=0)
    return Correction(values, information, min(subsets, key=cost), fit.pivots[0], freedoms)


def reference_shifts(fit: ChainFit, correction: Correction) -> Floats:
    """How each linked pair's reference centre moves, (n, 3, 7), under independent unit errors of the correction."""
    joint, free = fit.solution.equations.observed_covariances, correction.kept
    response = joint[:, 7:10, :7][..., free] @ np.linalg.inv(joint[0, :7, :7][np.ix_(free, free)])
    variances, directions = np.linalg.eigh(correction.given(free)[1])
    roots = (directions * np.sqrt(np.abs(variances)))[free]
    return fit.links.predict(fit.chain)[:, :3, :3] @ response @ roots


def _information(fit: ChainFit, trials: Indices) -> Floats:
    """The inverse covariance, widened wherever errors that a whole trial shares make the plain one too tight."""
    equations = fit.solution.equations
    variances, directions = np.linalg.eigh(equations.covariances[0][0])
    whiten = directions / np.sqrt(np.abs(variances))
    pulls = sum_by(trials, equations.influences(fit.restored_residuals)[:, :7], trials.max() + 1) @ whiten
    excess, directions = np.linalg.eigh(pulls.T @ pulls)
    whiten = whiten @ directions / np.sqrt(np.maximum(excess, max(1.0, excess.mean())))
    return whiten @ whiten.T
