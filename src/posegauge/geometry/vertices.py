"""The largest and the mean displacement of a mesh's vertices, for many pose pairs at once.

The squared displacement |A v + t|^2 is linear in the ten monomials of v, so one matrix product gives it
for every pair and vertex. Vertices are kept in compact blocks, and a block is skipped when its bounding
sphere cannot hold the farthest one. The maximum stays exact and needs no convex hull.
"""

from functools import cached_property

import numpy as np

from posegauge.geometry.poses import Floats, Indices, length, spread_directions, transform

_BLOCK = 256
_PAIRS_AT_ONCE = 2048
_CACHED_VALUES = 2**16
_ROWS, _COLUMNS = np.triu_indices(4)


class VertexCloud:
    """Vertices prepared for distance queries. A `gap` is the difference of two poses, (n, 4, 4)."""

    def __init__(self, vertices: Floats) -> None:
        self._origin = vertices.mean(axis=0)
        self.vertices = vertices[_z_order(vertices)]
        self._local = self.vertices - self._origin
        self._monomials = _monomials(self._local)
        self._starts = np.arange(0, len(vertices), _BLOCK)
        low, high = (bound.reduceat(self._local, self._starts) for bound in (np.minimum, np.maximum))
        self._centres = (low + high) / 2
        reach = length(self._local - self._centres[np.arange(len(vertices)) // _BLOCK])
        self._radii = np.maximum.reduceat(reach, self._starts)
        self._centre_monomials = _monomials(self._centres)
        thinned = np.arange(0, len(vertices), max(1, len(vertices) // 8192))
        self._outer = np.unique(thinned[(spread_directions(96) @ self._local[thinned].T).argmax(axis=1)])

    @property
    def outer_vertices(self) -> Floats:
        """A few vertices on the outside, which bound the largest displacement from below."""
        return self.vertices[self._outer]

    def farthest(self, gaps: Floats) -> tuple[Floats, Floats]:
        """The largest displacement for each gap, and the vertex that has it."""
        index = np.empty(len(gaps), dtype=np.intp)
        for start in range(0, len(gaps), _PAIRS_AT_ONCE):
            index[start : start + _PAIRS_AT_ONCE] = self._farthest_index(gaps[start : start + _PAIRS_AT_ONCE])
        vertices = self.vertices[index]
        return length(transform(gaps, vertices)), vertices

    def _farthest_index(self, gaps: Floats) -> Indices:
        forms = self._quadratic_forms(gaps)
        squared = forms @ self._monomials[:, self._outer]
        index, largest = self._outer[squared.argmax(axis=1)], squared.max(axis=1)
        # A difference of rotations has two equal singular values and a zero one.
        stretch = np.sqrt(np.square(gaps[:, :3, :3]).sum(axis=(1, 2)) / 2)
        at_centres = np.sqrt(np.abs(self._centre_monomials.T @ forms.T))
        promising = np.square(at_centres + self._radii[:, None] * stretch) > largest
        for block in np.flatnonzero(promising.any(axis=1)):
            start, rows = self._starts[block], promising[block].nonzero()[0]
            squared = forms[rows] @ self._monomials[:, start : start + _BLOCK]
            best = squared.argmax(axis=1)
            values = squared[np.arange(len(rows)), best]
            better = values > largest[rows]
            rows = rows[better]
            index[rows], largest[rows] = start + best[better], values[better]
        return index

    def mean(self, gaps: Floats) -> Floats:
        """The mean displacement for each gap, to single precision."""
        forms = self._quadratic_forms(gaps).astype(np.float32)
        monomials = self._monomials.astype(np.float32)
        width = min(len(self.vertices), 1024)
        height = _CACHED_VALUES // width
        ones = np.ones(width, dtype=np.float32)
        totals = np.zeros(len(gaps))
        for left in range(0, len(self.vertices), width):
            columns = np.ascontiguousarray(monomials[:, left : left + width])
            for top in range(0, len(gaps), height):
                tile = forms[top : top + height] @ columns
                totals[top : top + height] += np.sqrt(np.abs(tile, out=tile), out=tile) @ ones[: tile.shape[1]]
        return totals / len(self.vertices)

    @cached_property
    def diameter(self) -> float:
        """The largest distance between two vertices."""
        outer = self._local[self._outer]
        largest = float(length(outer[:, None] - outer).max())
        for block, start in enumerate(self._starts):
            bounds = length(self._centres[block:] - self._centres[block]) + self._radii[block:]
            others = self._starts[block:][bounds + self._radii[block] > largest]
            if len(others) == 0:
                continue
            near = self._local[start : start + _BLOCK]
            far = np.concatenate([self._local[other : other + _BLOCK] for other in others])
            far = far[length(far - self._centres[block]) + self._radii[block] > largest]
            if len(far):
                squared = (near @ (-2 * far.T) + length(far) ** 2).max(axis=1) + length(near) ** 2
                largest = max(largest, float(np.sqrt(squared.max())))
        return largest

    def _quadratic_forms(self, gaps: Floats) -> Floats:
        local = gaps[:, :3].copy()
        local[:, :, 3] = transform(gaps, self._origin)
        return (local.mT @ local)[:, _ROWS, _COLUMNS] * np.where(_ROWS == _COLUMNS, 1, 2)


def _monomials(points: Floats) -> Floats:
    homogeneous = np.vstack([points.T, np.ones(len(points))])
    return homogeneous[_ROWS] * homogeneous[_COLUMNS]


def _z_order(points: Floats) -> Indices:
    """An order in which runs of points are close together."""
    shifted = points - points.min(axis=0)
    cells = (shifted * (255 / max(shifted.max(), 1e-12))).astype(np.intp)
    spaced = sum(((np.arange(256) >> bit) & 1) << (3 * bit) for bit in range(8))
    return np.argsort(np.take(spaced, cells) @ np.array([1, 2, 4]), kind="stable")
