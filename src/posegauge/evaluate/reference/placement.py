"""Where each instance truly is on the carrier, once the biases that the motion shows are taken out.

A bias in the camera's frame may be common to all, as a wrong hand-eye transform is. But a dark part, a wrongly scaled
mesh or a shiny face has one of its own, so each part and each instance that stands out is corrected again by itself.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from posegauge.distributions import chi_square_quantile, t_quantile
from posegauge.evaluate.reference.correction import Correction, find_correction
from posegauge.geometry.poses import Floats, Indices, Poses, invert, nudge, rotate, unit
from posegauge.kinematics.chain import EVERYTHING, NOTHING, STEP_UNITS, Chain, ChainFit, fit_chain
from posegauge.kinematics.sightings import rows_by_value
from posegauge.optimize.solver import sum_by

_FEWEST_TRIALS_FOR_OWN_BIAS = 12
_CHANCE_OF_STANDING_OUT = 1e-3


@dataclass(frozen=True, eq=False)
class Placement:
    """Each instance's pose on the carrier under the whole correction, significant or not, and how sure that is.

    `covariances`, (instances, 6, 6), are of its centre's shift and its turn, in the carrier's axes.
    """

    carrier_from_part: Poses
    covariances: Floats

    @classmethod
    def of(cls, fit: ChainFit, correction: Correction) -> Self:
        responses, own = _responses(fit)
        covariances = own + responses @ correction.covariance @ responses.mT
        turns = np.zeros(covariances.shape)
        turns[:, :3, :3] = turns[:, 3:, 3:] = fit.chain.right[:, :3, :3]
        return cls(fit.chain.right.copy(), (turns * STEP_UNITS[:6]) @ covariances @ (turns * STEP_UNITS[:6]).mT)

    def moved(self, moves: Poses) -> Self:
        return replace(self, carrier_from_part=self.carrier_from_part @ moves)


@dataclass(frozen=True, eq=False)
class References:
    """`carrier_from_part` is under the significant corrections, and `ends` are as in `Doubt`.

    `restored` has the estimate of each link. `own_biases_mm` are the further shifts of the instances that have one.
    """

    carrier_from_part: Poses
    restored: Poses
    ends: Poses
    placement: Placement
    own_biases_mm: dict[int, Floats]


def find_references(fit: ChainFit, correction: Correction, given: Chain, trials: Indices) -> References:
    """`fit` has all seven parameters free, and `correction` says how it differs from the `given` chain."""
    links = fit.links
    cleaned = fit_chain(links, correction.applied(given), correction.kept)
    right, restored, residuals = cleaned.chain.right.copy(), cleaned.restored_poses.copy(), fit.residuals.copy()
    ends, placement, own_biases = _ends(fit, correction), Placement.of(fit, correction), {}

    def correct_apart(rows: Indices) -> None:
        if (
            len(rows) == len(restored)
            or len(np.unique(trials[links.observed.frame[rows]])) < _FEWEST_TRIALS_FOR_OWN_BIAS
        ):
            return
        instances, numbers = np.unique(links.right_index[rows], return_inverse=True)
        own_links = replace(links[rows], right_index=numbers)
        shared = replace(cleaned.chain, right=cleaned.chain.right[instances])
        own_fit = fit_chain(own_links, replace(fit.chain, right=fit.chain.right[instances]), EVERYTHING)
        own = find_correction(own_fit, shared, trials, NOTHING)
        ends[instances], residuals[rows] = _ends(own_fit, own), own_fit.residuals
        own_placement = Placement.of(own_fit, own)
        placement.carrier_from_part[instances] = own_placement.carrier_from_part
        placement.covariances[instances] = own_placement.covariances
        if own.kept.any():
            own_cleaned = fit_chain(own_links, own.applied(shared), own.kept | correction.kept)
            right[instances], restored[rows] = own_cleaned.chain.right, own_cleaned.restored_poses
            own_biases.update(dict.fromkeys(instances.tolist(), own.net_shift_mm))

    for rows in links.observed.rows_by_kind.values():
        correct_apart(rows)
    for rows in _standing_out(fit, residuals):
        correct_apart(rows)
    return References(right, restored, invert(right)[:, None] @ ends, placement, own_biases)


def _standing_out(fit: ChainFit, residuals: Floats) -> list[Indices]:
    """The links of the instances whose residuals hold a shift in the camera's frame, by a score test."""
    instance, count = fit.links.right_index, len(fit.chain.right)
    turns = fit.links.predict(fit.chain)[:, :3, :3].mT
    means = sum_by(instance, turns, count) / np.maximum(np.bincount(instance, minlength=count), 1)[:, None, None]
    scores = np.vecmat(rotate(turns, residuals[:, :3] * fit.solution.weights[:, :3]), turns - means[instance])
    totals, spreads = sum_by(instance, scores, count), sum_by(instance, scores[:, None] * scores[..., None], count)
    sizes = np.vecdot(totals, np.matvec(np.linalg.pinv(spreads), totals))
    limit = chi_square_quantile(3, 1 - _CHANCE_OF_STANDING_OUT / count)
    return [rows for number, rows in rows_by_value(instance).items() if sizes[number] > limit]


def _ends(fit: ChainFit, correction: Correction) -> Poses:
    """Where else on the carrier each instance could be, (instances, k, 4, 4).

    That is the fit with all seven parameters and the ends of its intervals: along each principal direction, and along
    the instance's mean error, where they matter most. Only the worse end can spoil a pass, so each is one-sided.
    """
    variances, directions = np.linalg.eigh(correction.covariance)
    roots = STEP_UNITS[:6, None] * _responses(fit)[0] @ (directions * np.sqrt(np.abs(variances)))
    observed, count = fit.links.observed, len(fit.chain.right)
    centres, levers, adverse = np.zeros((count, 3)), np.ones((count, 6)), np.zeros((count, 3))
    biases = rotate(fit.links.predict(fit.chain)[:, :3, :3].mT, replace(correction, kept=EVERYTHING).net_shift_mm)
    for number, rows in rows_by_value(fit.links.right_index).items():
        centres[number] = observed.local_centres[rows[0]]
        levers[number, 3:] = observed.radii[rows[0]]
        adverse[number] = biases[rows].mean(axis=0)
    principal = np.linalg.svd(levers[..., None] * roots, full_matrices=False)[2]
    units = np.concatenate([principal, unit(np.vecmat(adverse, roots[:, :3]))[:, None]], axis=1)
    steps = t_quantile(correction.freedoms, 0.95) * units @ roots.mT
    steps = np.concatenate([np.zeros((count, 1, 6)), steps, -steps], axis=1)
    return fit.chain.right[:, None] @ nudge(steps, centres[:, None])


def _responses(fit: ChainFit) -> tuple[Floats, Floats]:
    """How each instance follows an error of the correction, (instances, 6, 7), and its covariance without one."""
    instances, rows = np.unique(fit.links.right_index, return_index=True)
    joint = fit.solution.equations.joint_covariances(rows)
    responses, own = np.zeros((len(fit.chain.right), 6, 7)), np.zeros((len(fit.chain.right), 6, 6))
    responses[instances] = joint[:, 7:, :7] @ np.linalg.inv(joint[0, :7, :7])
    own[instances] = joint[:, 7:, 7:] - responses[instances] @ joint[:, :7, 7:]
    return responses, own
