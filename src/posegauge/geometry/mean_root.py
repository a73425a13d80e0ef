"""The mean, over many points, of the root of a quadratic form. That is ADD, for the form of a squared displacement."""

import numpy as np

from posegauge.geometry.poses import Floats, Indices
from posegauge.geometry.quadratic_forms import CACHED_BYTES, monomials_of

# With this estimate of its error, a mean is right to a few millionths.
_MOST_DOUBT = 3e-5
# The pairs of monomials that vary.
_FIRST, _SECOND = np.triu_indices(9)
# Of a form whose terms add up to 1. It is far below rounding, and keeps quotients finite.
_LEAST_MEAN = np.float32(1e-12)


class Patches:
    """Points in compact patches, over which a form's mean m and variance follow from the moments of the monomials.

    With s^2 = variance / m^2, the root's mean over a patch is sqrt(m) (1 - s^2 / 8), give or take s^3 / 8 of that.
    """

    def __init__(self, points: Floats, rows: Indices) -> None:
        """`rows` are as `compact_blocks` gives them."""
        self._points = points
        self._size = float(np.sqrt(np.square(points).mean())) or 1.0
        is_own = (rows < len(points)).astype(np.float32)[:, None]
        counts = is_own.sum(axis=2, keepdims=True)
        monomials = monomials_of((points / self._size).astype(np.float32).take(rows, axis=0, mode="wrap"))
        means = monomials @ (is_own / np.maximum(counts, 1)).mT
        monomials -= means
        monomials *= is_own
        covariances = monomials @ monomials.mT / np.maximum(counts, 1)
        self._means = np.ascontiguousarray(means[..., 0].T)
        self._covariances = np.ascontiguousarray(covariances[:, _FIRST, _SECOND].T)
        self._covariances[_FIRST != _SECOND] *= 2
        self._shares = counts.ravel() / len(points)

    def mean_root(self, forms: Floats) -> Floats:
        """A form that changes too much within the patches, as where it is nearly zero, is taken point by point."""
        means, doubts = self._from_moments(forms)
        if (is_rough := doubts > _MOST_DOUBT * means).any():
            means[is_rough] = mean_root(forms[is_rough], self._points)
        return means

    def _from_moments(self, forms: Floats) -> tuple[Floats, Floats]:
        """The mean over all points, and about how far it can be off."""
        forms = forms * monomials_of(np.full((1, 3), self._size))[:, 0]
        scales = np.abs(forms).sum(axis=1)
        forms = (forms / np.maximum(scales, 1e-300)[:, None]).astype(np.float32)
        # The means of sqrt(m), of s^2 sqrt(m) and of s^3 sqrt(m).
        sums = np.empty((3, len(forms)))
        height = max(16, CACHED_BYTES // (2 * self._shares.nbytes))
        for top in range(0, len(forms), height):
            rows = slice(top, top + height)
            means = forms[rows] @ self._means
            spreads = (forms[rows, _FIRST] * forms[rows, _SECOND]) @ self._covariances
            np.maximum(means, _LEAST_MEAN, out=means)
            np.sqrt(np.abs(spreads, out=spreads), out=spreads)
            spreads /= means
            terms = np.sqrt(means, out=means)
            sums[0, rows] = terms @ self._shares
            terms *= spreads
            for order in (1, 2):
                terms *= spreads
                sums[order, rows] = terms @ self._shares
        sums *= np.sqrt(scales)
        return sums[0] - sums[1] / 8, sums[2] / 8


def mean_root(forms: Floats, points: Floats) -> Floats:
    """Point by point, in single precision."""
    rough = forms.astype(np.float32)
    width = min(len(points), 1024)
    height = CACHED_BYTES // (2 * rough.itemsize * width)
    ones = np.ones(width, dtype=np.float32)
    totals = np.zeros(len(forms))
    for left in range(0, len(points), width):
        columns = monomials_of(points[left : left + width].astype(np.float32))
        for top in range(0, len(forms), height):
            tile = rough[top : top + height] @ columns
            totals[top : top + height] += np.sqrt(np.abs(tile, out=tile), out=tile) @ ones[: tile.shape[1]]
    return totals / len(points)
