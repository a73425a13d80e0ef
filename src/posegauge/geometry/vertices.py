"""The largest and the mean displacement of a mesh's vertices, for many pose pairs at once.

The squared displacement |A v + t|^2 is linear in the ten monomials of v, so one matrix product gives it
for every pair and vertex. Vertices are kept in compact blocks, and a block is skipped when its oriented
bounding box cannot hold the farthest one. The maximum stays exact and needs no convex hull.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from posegauge.geometry.poses import Floats, Indices, Reals, length, spread_directions, transform

_MOST_IN_BLOCK = 256
_CACHED_BYTES = 2**20
_ROWS, _COLUMNS = np.triu_indices(4)
# Several times what single precision can lose in a sum of ten terms.
_ROUNDING_MARGIN = 1e-5
_FROBENIUS_WEIGHTS = np.where(_ROWS == _COLUMNS, 1, 0.5) * (_COLUMNS < 3)


class VertexCloud:
    """Vertices prepared for distance queries. A `gap` is the difference of two poses, (n, 4, 4)."""

    def __init__(self, vertices: Floats) -> None:
        self._origin = np.ones(len(vertices)) @ vertices / len(vertices)
        self._local = vertices - self._origin
        thinned = self._local[:: max(1, len(vertices) // 4096)]
        self._outer = thinned[np.unique((spread_directions(64) @ thinned.T).argmax(axis=1))]

    @property
    def outer_vertices(self) -> Floats:
        """A few vertices on the outside, which bound the largest displacement from below."""
        return self._outer + self._origin

    @property
    def extremes(self) -> Floats:
        """The outer vertices that reach farthest along x, y and z, and then against them."""
        return self.outer_vertices[[*self._outer.argmax(axis=0), *self._outer.argmin(axis=0)]]

    def farthest(self, gaps: Floats) -> tuple[Floats, Floats]:
        """The largest displacement for each gap, and the vertex that has it."""
        vertices = np.empty((len(gaps), 3))
        for start in range(0, len(gaps), 2048):
            vertices[start : start + 2048] = self._blocks.farthest(self._quadratic_forms(gaps[start : start + 2048]))
        vertices += self._origin
        return length(transform(gaps, vertices)), vertices

    def farthest_in_image(self, first: Floats, second: Floats) -> Floats:
        """The vertex whose pixels differ most under each pair of (n, 3, 4) projection matrices."""
        first, second = (
            np.concatenate([each[..., :3], transform(each, self._origin)[..., None]], axis=2)
            for each in (first, second)
        )
        # x1 / z1 - x2 / z2 is a ratio of quadratic forms.
        forms = _product_forms(first, second[:, 2:])
        forms[:, :2] -= _product_forms(second[:, :2], first[:, 2:])
        found = [self._blocks.largest_ratio(forms[start : start + 1024]) for start in range(0, len(forms), 1024)]
        return np.concatenate([np.empty((0, 3)), *found]) + self._origin

    def mean(self, gaps: Floats) -> Floats:
        """The mean displacement for each gap, to single precision."""
        forms = self._quadratic_forms(gaps).astype(np.float32)
        width = min(len(self._local), 1024)
        height = _CACHED_BYTES // (2 * forms.itemsize * width)
        ones = np.ones(width, dtype=np.float32)
        totals = np.zeros(len(gaps))
        for left in range(0, len(self._local), width):
            columns = _monomials(self._local[left : left + width].astype(np.float32))
            for top in range(0, len(gaps), height):
                tile = forms[top : top + height] @ columns
                totals[top : top + height] += np.sqrt(np.abs(tile, out=tile), out=tile) @ ones[: tile.shape[1]]
        return totals / len(self._local)

    @cached_property
    def diameter(self) -> float:
        """The largest distance between two vertices."""
        spans = length(self._outer[:, None] - self._outer)
        first = self._outer[spans.max(axis=1).argmax()]
        second = self._local[length(self._local - first).argmax()]
        first = self._local[length(self._local - second).argmax()]
        largest = float(length(first - second))
        # A pair that is farther apart has reaches that add up to more, and one of them is over half.
        reaches = length(self._local - (first + second) / 2)
        blocks = _Blocks(self._local[reaches + reaches.max() >= largest * (1 - 1e-9)])
        ends = self._local[2 * reaches > largest]
        for start in range(0, len(ends), 2048):
            some = ends[start : start + 2048]
            gaps = np.concatenate([np.broadcast_to(np.eye(3), (len(some), 3, 3)), -some[..., None]], axis=2)
            largest = max(largest, float(length(blocks.farthest(_forms(gaps)) - some).max()))
        return largest

    @cached_property
    def _blocks(self) -> "_Blocks":
        return _Blocks(self._local)

    def _quadratic_forms(self, gaps: Floats) -> Floats:
        local = gaps[:, :3].copy()
        local[:, :, 3] = transform(gaps, self._origin)
        return _forms(local)


def compact_blocks(points: Floats, most: int) -> tuple[Floats, Indices]:
    """(blocks, points, 3), and each block's size. A smaller one repeats its last point."""
    count = 2 ** max(0, int(np.ceil(np.log2(len(points) / most))))
    size, ends = -(-len(points) // count), np.arange(count + 1) * len(points) // count
    # A balanced tree's leaves are equal runs of its order, to within one point.
    order = KDTree(points, leafsize=size, compact_nodes=False).indices
    return points.take(order[np.minimum(ends[:-1, None] + np.arange(size), ends[1:, None] - 1)], axis=0), np.diff(ends)


@dataclass(frozen=True)
class _Boxes:
    """Monomials of each block's points, (blocks, 10, points), and of its box, (blocks, 10)."""

    monomials: Reals
    at_centres: Reals
    slopes: Reals
    squared_radii: Reals

    def ranges(self, forms: Reals) -> tuple[Reals, Reals]:
        """Each form's value at each block's centre, and how far it can differ from that within the block."""
        # At centre + u the form is its value there, plus its slope times u, plus at most its curvature.
        curvatures = np.sqrt(np.square(forms) @ _FROBENIUS_WEIGHTS.astype(forms.dtype))
        slacks = np.outer(self.squared_radii, curvatures)
        products = np.empty_like(slacks)
        for slopes in self.slopes:
            slacks += np.abs(np.matmul(slopes, forms.T, out=products), out=products)
        return np.matmul(self.at_centres, forms.T, out=products), slacks

    def peaks(self, forms: Reals, blocks: Indices, combine: Callable[[Reals], Reals]) -> tuple[Reals, Indices]:
        """For (n, k, 10) forms, each row's largest value in its block, and where it is. `blocks` is sorted."""
        peaks, places = np.empty(len(forms), forms.dtype), np.empty(len(forms), dtype=np.intp)
        depth, width = forms.shape[1], self.monomials.shape[2]
        size = _CACHED_BYTES // (forms.itemsize * depth * _MOST_IN_BLOCK)
        buffer = np.empty((size * depth, width), forms.dtype)
        for start in range(0, len(forms), size):
            rows = slice(start, start + size)
            some, own = forms[rows].reshape(-1, 10), blocks[rows]
            # Rows of one block share a matrix product.
            ends = np.append(np.flatnonzero(own[1:] != own[:-1]) + 1, len(own))
            for block, (low, high) in zip(own[ends - 1].tolist(), pairwise([0, *(depth * ends).tolist()]), strict=True):
                some[low:high].dot(self.monomials[block], buffer[low:high])
            values = combine(buffer[: len(some)].reshape(len(own), depth, width))
            places[rows] = found = values.argmax(axis=1)
            peaks[rows] = values[np.arange(len(own)), found]
        return peaks, places


class _Blocks:
    def __init__(self, points: Floats) -> None:
        self._points = compact_blocks(points, _MOST_IN_BLOCK)[0]
        monomials = _monomials(self._points)

        offsets = self._points - self._points[:, :1]
        offsets -= np.ones((1, offsets.shape[1])) @ offsets / offsets.shape[1]
        axes = np.linalg.eigh(offsets.mT @ offsets)[1].mT
        along = axes @ self._points.mT
        low, high = along.min(axis=2), along.max(axis=2)
        centres, halves = np.vecmat((low + high) / 2, axes), axes * ((high - low) / 2)[..., None]
        ahead, behind = (_monomials(centres[:, None] + sign * halves).transpose(2, 0, 1) for sign in (1, -1))
        tables = monomials, _monomials(centres).T, (ahead - behind) / 2, np.square(halves).sum(axis=(1, 2))
        self._exact = _Boxes(*(np.ascontiguousarray(each) for each in tables))
        self._rough = _Boxes(*(np.ascontiguousarray(each, dtype=np.float32) for each in tables))

        # One point of each block gives a value to beat, and the outermost tends to give the highest.
        squares = (_ROWS == _COLUMNS).astype(float) @ monomials
        self._scouts = self._points[np.arange(len(self._points)), squares.argmax(axis=1)]
        self._at_scouts = _monomials(self._scouts)
        self._largest_monomials = _monomials(np.full((1, 3), np.sqrt(squares.max())))[:, 0]

    def farthest(self, forms: Floats) -> Floats:
        """The point at which each quadratic form is largest."""
        if len(self._points) == 1:
            return self._points[0, (forms @ self._exact.monomials[0]).argmax(axis=1)]
        # Single precision finds the blocks that can hold it. It serves once the terms are scaled to add up to 1.
        forms = forms * (_ROWS < 3)
        scales = np.abs(forms) @ self._largest_monomials
        rough = (forms / np.maximum(scales, 1e-300)[:, None]).astype(np.float32)
        margins = np.float32(_ROUNDING_MARGIN) * (scales > 0)
        largest = (self._at_scouts.T.astype(np.float32) @ rough.T).max(axis=0)
        middles, bounds = self._rough.ranges(rough)
        bounds += middles
        blocks, rows = np.divmod(np.flatnonzero(bounds > largest - margins), len(forms))
        peaks = self._rough.peaks(rough.take(rows, axis=0)[:, None], blocks, _alone)[0]
        np.maximum.at(largest, rows, peaks)
        is_close = peaks > (largest - margins)[rows]
        return self._best(forms[:, None], blocks[is_close], rows[is_close], _alone)

    def largest_ratio(self, forms: Floats) -> Floats:
        """The point at which (a^2 + b^2) / c^2 is largest, for (n, 3, 10) forms a, b and c."""
        if len(self._points) == 1:
            return self._points[0, _ratio(forms @ self._exact.monomials[0]).argmax(axis=1)]
        flat = forms.reshape(-1, 10)
        scouted = _ratio((flat @ self._at_scouts).reshape(len(forms), 3, -1))
        middles, slacks = (each.T.reshape(len(forms), 3, -1) for each in self._exact.ranges(flat))
        slacks[:, 2] *= -1
        bounds = _ratio(np.maximum(np.abs(middles) + slacks, 0))
        is_open = scouted.max(axis=1) * (1 + 1e-12) < bounds.T
        is_open[scouted.argmax(axis=1), np.arange(len(forms))] = True
        return self._best(forms, *np.divmod(np.flatnonzero(is_open), len(forms)), _ratio)

    def _best(self, forms: Floats, blocks: Indices, rows: Indices, combine: Callable[[Reals], Reals]) -> Floats:
        """Each row's highest point in the blocks that are listed for it. Any point serves a row without one."""
        peaks, places = self._exact.peaks(forms.take(rows, axis=0), blocks, combine)
        largest, points = np.full(len(forms), -np.inf), np.tile(self._scouts[0], (len(forms), 1))
        np.maximum.at(largest, rows, peaks)
        wins = peaks == largest[rows]
        points[rows[wins]] = self._points[blocks[wins], places[wins]]
        return points


def _alone(values: Reals) -> Reals:
    return values[:, 0]


def _ratio(values: Reals) -> Reals:
    np.square(values, out=values)
    return (values[:, 0] + values[:, 1]) / np.maximum(values[:, 2], 1e-100)


def _product_forms(first: Floats, second: Floats) -> Floats:
    """The coefficients of (first . (v, 1)) (second . (v, 1))."""
    products = first[..., _ROWS] * second[..., _COLUMNS] + first[..., _COLUMNS] * second[..., _ROWS]
    return products * np.where(_ROWS == _COLUMNS, 0.5, 1)


def _forms(affine: Floats) -> Floats:
    """The coefficients of |affine @ (v, 1)|^2."""
    return (affine.mT @ affine)[:, _ROWS, _COLUMNS] * np.where(_ROWS == _COLUMNS, 1, 2)


def _monomials(points: Floats) -> Floats:
    """(..., 10, n) for (..., n, 3) points."""
    homogeneous = np.ones((*points.shape[:-2], 4, points.shape[-2]), dtype=points.dtype)
    homogeneous[..., :3, :] = points.mT
    monomials = np.empty((*points.shape[:-2], 10, points.shape[-2]), dtype=points.dtype)
    for row, start in enumerate(np.searchsorted(_ROWS, range(4))):
        products = monomials[..., start : start + 4 - row, :]
        np.multiply(homogeneous[..., row, None, :], homogeneous[..., row:, :], out=products)
    return monomials
