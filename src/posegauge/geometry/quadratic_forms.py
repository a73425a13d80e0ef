"""A quadratic function of a point, as coefficients of its ten monomials: xx, xy, xz, x, yy, yz, y, zz, z and 1."""

import numpy as np

from posegauge.geometry.poses import Floats, Reals

ROWS, COLUMNS = np.triu_indices(4)
# Forms are evaluated in tiles that stay in the processor's cache.
CACHED_BYTES = 2**20


def product_forms(first: Floats, second: Floats) -> Floats:
    """The coefficients of (first . (v, 1)) (second . (v, 1))."""
    products = first[..., ROWS] * second[..., COLUMNS] + first[..., COLUMNS] * second[..., ROWS]
    return products * np.where(ROWS == COLUMNS, 0.5, 1)


def squared_length_forms(affine: Floats) -> Floats:
    """The coefficients of |affine @ (v, 1)|^2."""
    return (affine.mT @ affine)[:, ROWS, COLUMNS] * np.where(ROWS == COLUMNS, 1, 2)


def monomials_of(points: Reals) -> Reals:
    """(..., 10, n) for (..., n, 3) points."""
    homogeneous = np.ones((*points.shape[:-2], 4, points.shape[-2]), dtype=points.dtype)
    homogeneous[..., :3, :] = points.mT
    monomials = np.empty((*points.shape[:-2], 10, points.shape[-2]), dtype=points.dtype)
    for row, start in enumerate(np.searchsorted(ROWS, range(4))):
        products = monomials[..., start : start + 4 - row, :]
        np.multiply(homogeneous[..., row, None, :], homogeneous[..., row:, :], out=products)
    return monomials
