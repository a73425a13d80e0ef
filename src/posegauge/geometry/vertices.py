"""The largest and the mean displacement of a mesh's vertices, for many pose pairs at once.

The squared displacement |A v + t|^2 is linear in the ten monomials of v, so one matrix product gives it
for every pair and vertex. Vertices are kept in compact blocks, and a block is skipped when its oriented
bounding box cannot hold the farthest one. The maximum stays exact and needs no convex hull.
"""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from posegauge.geometry.poses import Floats, length, spread_directions, transform

_MOST_IN_BLOCK = 256
_CACHED_VALUES = 2**16
_ROWS, _COLUMNS = np.triu_indices(4)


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

    def farthest(self, gaps: Floats) -> tuple[Floats, Floats]:
        """The largest displacement for each gap, and the vertex that has it."""
        vertices = np.empty((len(gaps), 3))
        for start in range(0, len(gaps), 2048):
            vertices[start : start + 2048] = self._blocks.farthest(self._quadratic_forms(gaps[start : start + 2048]))
        vertices += self._origin
        return length(transform(gaps, vertices)), vertices

    def mean(self, gaps: Floats) -> Floats:
        """The mean displacement for each gap, to single precision."""
        forms = self._quadratic_forms(gaps).astype(np.float32)
        width = min(len(self._local), 1024)
        height = _CACHED_VALUES // width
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
        middle = self._outer[list(np.unravel_index(spans.argmax(), spans.shape))].mean(axis=0)
        reaches = length(self._local - middle)
        ends = self._local[reaches + reaches.max() >= spans.max() * (1 - 1e-9)]
        blocks, largest = _Blocks(ends), 0.0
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


class _Blocks:
    def __init__(self, points: Floats) -> None:
        # A balanced tree's leaves are equal runs of its order, to within one point.
        count = 2 ** max(0, int(np.ceil(np.log2(len(points) / _MOST_IN_BLOCK))))
        order = KDTree(points, leafsize=-(-len(points) // count), compact_nodes=False).indices
        starts = np.arange(count) * len(points) // count
        self._points = points[order.take(starts[:, None] + np.arange(-(-len(points) // count)), mode="clip")]
        self._monomials = np.ascontiguousarray(_monomials(self._points))

        offsets = self._points - self._points[:, :1]
        offsets -= np.ones((1, offsets.shape[1])) @ offsets / offsets.shape[1]
        axes = np.linalg.eigh(offsets.mT @ offsets)[1].mT
        along = axes @ self._points.mT
        low, high = along.min(axis=2), along.max(axis=2)
        centres, halves = np.vecmat((low + high) / 2, axes), axes * ((high - low) / 2)[..., None]
        # At centre + u the form is its value there, plus its slope times u, plus at most its curvature.
        ahead, behind = (_monomials(centres[:, None] + sign * halves).transpose(2, 1, 0) for sign in (1, -1))
        self._slopes = np.ascontiguousarray((ahead - behind) / 2)
        self._at_centres = _monomials(centres)
        self._squared_radii = np.square(halves).sum(axis=(1, 2))

    def farthest(self, forms: Floats) -> Floats:
        """The point at which each quadratic form is largest."""
        if len(self._points) == 1:
            return self._points[0, (forms @ self._monomials[0]).argmax(axis=1)]
        curvatures = _largest_curvatures(forms)
        bounds = forms @ self._at_centres + np.outer(curvatures, self._squared_radii)
        for slopes in self._slopes:
            bounds += np.abs(forms @ slopes)
        rows, first = np.arange(len(forms)), bounds.argmax(axis=1)
        values = np.vecmat(forms, self._monomials[first])
        largest, points = values.max(axis=1), self._points[first, values.argmax(axis=1)]
        bounds[rows, first] = -np.inf
        blocks, rows = np.nonzero(largest < bounds.T)
        if len(rows) == 0:
            return points
        values, chosen = np.empty((len(rows), self._points.shape[1])), forms[rows]
        edges = np.searchsorted(blocks, np.arange(len(self._points) + 1)).tolist()
        for monomials, start, stop in zip(self._monomials, edges, edges[1:], strict=False):
            if stop > start:
                np.dot(chosen[start:stop], monomials, out=values[start:stop])
        best = values.argmax(axis=1)
        peaks = values[np.arange(len(rows)), best]
        np.maximum.at(largest, rows, peaks)
        wins = peaks == largest[rows]
        points[rows[wins]] = self._points[blocks[wins], best[wins]]
        return points


def _largest_curvatures(forms: Floats) -> Floats:
    """A bound on the largest eigenvalue. A difference of rotations has two equal ones and a zero."""
    return forms[:, (_ROWS == _COLUMNS) & (_ROWS < 3)].sum(axis=1) / 2


def _forms(affine: Floats) -> Floats:
    """The coefficients of |affine @ (v, 1)|^2."""
    return (affine.mT @ affine)[:, _ROWS, _COLUMNS] * np.where(_ROWS == _COLUMNS, 1, 2)


def _monomials(points: Floats) -> Floats:
    """(..., 10, n) for (..., n, 3) points."""
    homogeneous = np.concatenate([points.mT, np.ones_like(points.mT[..., :1, :])], axis=-2)
    return homogeneous[..., _ROWS, :] * homogeneous[..., _COLUMNS, :]
