"""A linear fit in which the data decide how large each group of coefficients may be.

Each group has a Gaussian prior, whose variance is that with the greatest marginal likelihood, by MacKay's updates
("Bayesian Interpolation", 1992). A group that explains nothing shrinks to nothing.
"""

from dataclasses import dataclass

import numpy as np

from posegauge.geometry.poses import Floats, Indices

_MOST_ITERATIONS = 12
# A smaller gain in log likelihood ends the iteration.
_SETTLED = 0.1
_LEAST_DETERMINED = 0.3
_FIRST_SIGNAL_TO_NOISE = 3.0
_LEAST_INFORMATION, _ROUNDING = 1e-2, 1e-10
# Keeps the equations solvable, even for data without any noise.
_MOST_SIGNAL_TO_NOISE = 1e8
_SMALL_MATRIX = 32


@dataclass(frozen=True, eq=False)
class ModelEvidence:
    """`variances` are the coefficients' priors, as multiples of the `noise` variance."""

    log_likelihood: float
    variances: Floats
    noise: float


def weigh_evidence(products: Floats, groups: Indices, freedoms: float) -> ModelEvidence:
    """`products` is A'A for the weighted design A with the observations as its last column.

    `groups` numbers the other columns, and `freedoms` counts the independent observations.
    """
    gram, pull, total = products[:-1, :-1], products[:-1, -1], max(products[-1, -1], 1e-12)
    groups = np.unique(groups, return_inverse=True)[1]
    # The least information keeps rounding errors from growing, in a group that the motion cannot show at all.
    units = 1 / np.maximum(np.bincount(groups, gram.diagonal()) / np.bincount(groups), _LEAST_INFORMATION)
    ratios, best = np.full(len(units), _FIRST_SIGNAL_TO_NOISE), -np.inf
    for _ in range(_MOST_ITERATIONS):
        variances, live = (ratios * units)[groups], np.flatnonzero(ratios[groups])
        if len(live) == 0:
            return ModelEvidence(-freedoms * np.log(total / freedoms) / 2, variances, total / freedoms)
        roots = np.sqrt(variances[live])
        scaled = roots[:, None] * gram[live][:, live] * roots
        factor = np.linalg.cholesky(scaled + (1 + _ROUNDING * scaled.max()) * np.eye(len(live)))
        whitener = _inverse_of_lower(factor)
        values = roots * ((whitener @ (roots * pull[live])) @ whitener)
        noise = max(total - values @ pull[live], 1e-9 * total) / freedoms
        found = ModelEvidence(-np.log(factor.diagonal()).sum() - freedoms * np.log(noise) / 2, variances, noise)
        if found.log_likelihood < best + _SETTLED:
            break
        best = found.log_likelihood
        determined = np.bincount(groups[live], 1 - np.square(whitener).sum(axis=0), len(units))
        wanted = np.bincount(groups[live], values**2, len(units)) / np.maximum(determined, 1e-12) / noise / units
        # A group that hardly counts and is still shrinking would only shrink on.
        is_fading = (determined < _LEAST_DETERMINED) & (wanted < ratios)
        ratios = np.where(is_fading, 0, np.minimum(wanted, _MOST_SIGNAL_TO_NOISE))
    return found


def _inverse_of_lower(matrix: Floats) -> Floats:
    """By halves. numpy has no inverse for triangular matrices, and importing scipy's takes longer than the fit."""
    if len(matrix) <= _SMALL_MATRIX:
        return np.linalg.inv(matrix).astype(float, copy=False)
    half, inverse = len(matrix) // 2, np.zeros(matrix.shape)
    inverse[:half, :half] = _inverse_of_lower(matrix[:half, :half])
    inverse[half:, half:] = _inverse_of_lower(matrix[half:, half:])
    inverse[half:, :half] = -inverse[half:, half:] @ matrix[half:, :half] @ inverse[:half, :half]
    return inverse
