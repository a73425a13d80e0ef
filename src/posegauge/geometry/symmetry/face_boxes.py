"""A tree of boxes that finds the faces near many points at once, however long and thin the faces are."""

import numpy as np

from posegauge.geometry.poses import Indices, Reals

_BRANCHES = 4
_CURVE_BITS = 10
# Each number below 2**_CURVE_BITS, with two zeros between its bits.
_SPREAD_BITS = sum((np.arange(2**_CURVE_BITS) >> bit & 1) << 3 * bit for bit in range(_CURVE_BITS))


class FaceBoxes:
    """`low` and `high` are the corners of each face's box, (3, n), in float32."""

    def __init__(self, low: Reals, high: Reals) -> None:
        centres = (low + high) / 2
        span = np.ptp(centres) + np.max(high - low)
        cells = ((centres - centres.min()) / span * 2**_CURVE_BITS).astype(np.intp)
        x, y, z = np.take(_SPREAD_BITS, cells)
        curve = x + 2 * y + 4 * z
        # Neighbours along Morton's curve share a box. Large faces would swell the boxes of small ones, so go apart.
        size_class = np.log2(span / (high - low).sum(axis=0).clip(span / 2**_CURVE_BITS)).astype(np.intp) // 2
        self._faces = np.argsort(curve + (size_class << 3 * _CURVE_BITS))
        # With the high corner negated, a box holds a point if all six of its numbers are at most the point's.
        boxes = np.vstack([low, -high]).take(self._faces, axis=1)
        self._levels: list[np.ndarray] = []
        while not self._levels or boxes.shape[1] > 1:
            padded = np.pad(boxes, ((0, 0), (0, -boxes.shape[1] % _BRANCHES)), constant_values=np.inf)
            self._levels.insert(0, np.ascontiguousarray(padded.reshape(6, -1, _BRANCHES).transpose(0, 2, 1)))
            boxes = self._levels[0].min(axis=1)

    def near(self, points: Reals, reaches: Reals) -> tuple[Indices, Indices]:
        """Pairs of a point's column and a face whose box lies within that point's reach."""
        limits = (np.vstack([points, -points]) + reaches).astype(np.float32)
        rows, nodes = np.arange(len(reaches)), np.zeros(len(reaches), dtype=np.intp)
        for level in self._levels:
            is_near = (level.take(nodes, axis=2) <= limits.take(rows, axis=1)[:, None]).all(axis=0)
            children, pairs = np.nonzero(is_near)
            rows, nodes = rows[pairs], nodes[pairs] * _BRANCHES + children
        return rows, self._faces[nodes]
