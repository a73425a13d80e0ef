"""The error that no source explains: each pose's own, and that which the parts in a frame share."""

from dataclasses import dataclass

import numpy as np

from posegauge.evaluate.budget.design import Design
from posegauge.geometry.poses import Floats, Indices
from posegauge.kinematics.arm import carried
from posegauge.kinematics.chain import robust_weights
from posegauge.optimize.solver import sum_by

# Beyond this leverage, a pose alone decides its frame's shared error.
_MOST_LEVERAGE = 0.9
_MEDIAN_IN_SIGMAS = 0.6745
_FEWEST_FOR_OWN_AXES = 20
# No axis counts as more than this many times as exact as the pose's usual one.
_MOST_AXIS_RATIO = 4.0
_SETTLED_RATIO = 1.15


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """`roots`, (n, 6), are inverse standard deviations. `shared`, (n, 6, 6), takes a frame's noise to its poses."""

    roots: Floats
    shared: Floats
    frame: Indices

    def frame_information(self) -> tuple[Floats, Floats]:
        """The weighted `shared`, and for each frame the information on its shared error."""
        weighted = self.shared * self.roots[..., None]
        return weighted, np.eye(6) + sum_by(self.frame, weighted.mT @ weighted, self.frame.max() + 1)

    def without_shared(self, residuals: Floats) -> Floats:
        """Each residual less the error that the other parts in its frame predict for it."""
        weighted, information = self.frame_information()
        pulls = np.vecmat(residuals * self.roots, weighted)
        others = sum_by(self.frame, pulls, len(information))[self.frame] - pulls
        steps = np.linalg.solve(information[self.frame] - weighted.mT @ weighted, others[..., None])[..., 0]
        return residuals - np.matvec(self.shared, steps)


def measure_noise(design: Design, residuals: Floats) -> ErrorModel:
    """From held-out residuals, by the method of moments."""
    frame = np.unique(design.references.frame, return_inverse=True)[1]
    roots = _own_roots(design, residuals)
    if not design.has_shared_frames:
        return ErrorModel(roots, np.zeros((len(frame), 6, 6)), frame)
    counts, centres = np.bincount(frame), design.references.centres
    middles = sum_by(frame, centres, len(counts)) / counts[:, None]
    steps = design.visible @ carried(np.eye(3), centres - middles[frame]) / np.median(roots, axis=0)
    for _ in range(2):
        weighted = steps * roots[..., None]
        covariances = np.linalg.inv(sum_by(frame, weighted.mT @ weighted, len(counts)) + 1e-6 * np.eye(6))
        moves = np.matvec(covariances, sum_by(frame, np.vecmat(residuals * roots, weighted), len(counts)))
        leverages = np.vecdot(weighted @ covariances[frame], weighted)
        own = (residuals - np.matvec(steps, moves[frame])) / np.sqrt(1 - np.minimum(leverages, _MOST_LEVERAGE))
        before, roots = roots, _own_roots(design, np.where(leverages < _MOST_LEVERAGE, own, residuals))
        if np.median(roots / before, axis=0).max() < _SETTLED_RATIO:
            break
    # A frame whose parts fix its error badly says little about the spread.
    votes = (counts >= 2) / (np.median(np.vecdot(moves, moves)) + np.einsum("nii->n", covariances)) ** 2
    spread = np.average(moves[:, None] * moves[..., None] - covariances, axis=0, weights=votes)
    variances, directions = np.linalg.eigh(spread)
    return ErrorModel(roots, steps @ (directions * np.sqrt(np.maximum(variances, 0))), frame)


def _own_roots(design: Design, residuals: Floats) -> Floats:
    """Most cameras are much noisier along their axis than across it, so each axis has a weight of its own."""
    ratios = np.ones(6)
    if len(residuals) >= _FEWEST_FOR_OWN_AXES:
        scaled = np.abs(residuals) * np.sqrt(robust_weights(design.references, residuals))
        ratios = np.clip(np.median(scaled, axis=0) / _MEDIAN_IN_SIGMAS, 1 / _MOST_AXIS_RATIO, _MOST_AXIS_RATIO)
    return np.sqrt(robust_weights(design.references, residuals / ratios)) / ratios
