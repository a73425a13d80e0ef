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

from posegauge.geometry.mean_root import Patches, mean_root
from posegauge.geometry.neighbours import compact_blocks
from posegauge.geometry.poses import Floats, Indices, Reals, length, spread_directions, transform
from posegauge.geometry.quadratic_forms import (
    CACHED_BYTES,
    COLUMNS,
    ROWS,
    monomials_of,
    product_forms,
    squared_length_forms,
)

_MOST_IN_BLOCK = 256
_MOST_IN_PATCH = 64
# A coarser mesh's patches are too large for their moments to serve.
_FEWEST_FOR_PATCHES = 4096
# Several times what single precision can lose in a sum of ten terms.
_ROUNDING_MARGIN = 1e-5
_FROBENIUS_WEIGHTS = np.where(ROWS == COLUMNS, 1, 0.5) * (COLUMNS < 3)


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
        forms = product_forms(first, second[:, 2:])
        forms[:, :2] -= product_forms(second[:, :2], first[:, 2:])
        found = [self._blocks.largest_ratio(forms[start : start + 1024]) for start in range(0, len(forms), 1024)]
        return np.concatenate([np.empty((0, 3)), *found]) + self._origin

    def mean(self, gaps: Floats) -> Floats:
        """The mean displacement for each gap, to a few millionths of it."""
        forms = self._quadratic_forms(gaps)
        if len(self._local) < _FEWEST_FOR_PATCHES:
            return mean_root(forms, self._local)
        return self._patches.mean_root(forms)

    @cached_property
    def diameter(self) -> float:
        """The largest distance between two vertices."""
        squares = np.square(self._local) @ np.ones(3)

        def distances_from(point: Floats) -> Floats:
            return np.sqrt(np.abs(squares - self._local @ (2 * point) + point @ point))

        spans = length(self._outer[:, None] - self._outer)
        second = self._local[distances_from(self._outer[spans.max(axis=1).argmax()]).argmax()]
        first = self._local[distances_from(second).argmax()]
        largest = float(length(first - second))
        # A pair that is farther apart has reaches that add up to more, and one of them is over half.
        reaches = distances_from((first + second) / 2)
        outer = self._local[reaches + reaches.max() >= largest * (1 - 1e-7)]
        blocks = _Blocks(outer, compact_blocks(outer, _MOST_IN_BLOCK))
        ends = self._local[2 * reaches > largest]
        for start in range(0, len(ends), 2048):
            some = ends[start : start + 2048]
            gaps = np.concatenate([np.broadcast_to(np.eye(3), (len(some), 3, 3)), -some[..., None]], axis=2)
            largest = max(largest, float(length(blocks.farthest(squared_length_forms(gaps)) - some).max()))
        return largest

    @cached_property
    def _blocks(self) -> "_Blocks":
        return _Blocks(self._local, self._patch_rows)

    @cached_property
    def _patches(self) -> Patches:
        return Patches(self._local, self._patch_rows)

    @cached_property
    def _patch_rows(self) -> Indices:
        return compact_blocks(self._local, _MOST_IN_PATCH)

    def _quadratic_forms(self, gaps: Floats) -> Floats:
        local = gaps[:, :3].copy()
        local[:, :, 3] = transform(gaps, self._origin)
        return squared_length_forms(local)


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
        size = CACHED_BYTES // (forms.itemsize * depth * _MOST_IN_BLOCK)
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
    def __init__(self, points: Floats, rows: Indices) -> None:
        """`rows` are compact blocks, of which neighbours are joined up to the size that is searched fastest."""
        joined = min(len(rows), 2 ** int(np.log2(_MOST_IN_BLOCK / rows.shape[1])))
        self._points = points.take(rows.reshape(len(rows) // joined, -1), axis=0, mode="wrap")
        monomials = monomials_of(self._points)

        offsets = self._points - self._points[:, :1]
        offsets -= np.ones((1, offsets.shape[1])) @ offsets / offsets.shape[1]
        axes = np.linalg.eigh(offsets.mT @ offsets)[1].mT
        along = axes @ self._points.mT
        low, high = along.min(axis=2), along.max(axis=2)
        centres, halves = np.vecmat((low + high) / 2, axes), axes * ((high - low) / 2)[..., None]
        ahead, behind = (monomials_of(centres[:, None] + sign * halves).transpose(2, 0, 1) for sign in (1, -1))
        tables = monomials, monomials_of(centres).T, (ahead - behind) / 2, np.square(halves).sum(axis=(1, 2))
        self._exact = _Boxes(*(np.ascontiguousarray(each) for each in tables))
        self._rough = _Boxes(*(np.ascontiguousarray(each, dtype=np.float32) for each in tables))

        # One point of each block gives a value to beat, and the outermost tends to give the highest.
        squares = (ROWS == COLUMNS).astype(float) @ monomials
        self._scouts = self._points[np.arange(len(self._points)), squares.argmax(axis=1)]
        self._at_scouts = monomials_of(self._scouts)
        self._largest_monomials = monomials_of(np.full((1, 3), np.sqrt(squares.max())))[:, 0]

    def farthest(self, forms: Floats) -> Floats:
        """The point at which each quadratic form is largest."""
        if len(self._points) == 1:
            return self._points[0, (forms @ self._exact.monomials[0]).argmax(axis=1)]
        # Single precision finds the blocks that can hold it. It serves once the terms are scaled to add up to 1.
        forms = forms * (ROWS < 3)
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
