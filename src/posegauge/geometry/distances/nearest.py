"""The exact mean distance from a moved copy of some points to the nearest of the points themselves.

A tree answers one point at a time. Here a compact block of points meets a block at a time, which vectorises.
"""

import numpy as np

from posegauge.compiled import kernel
from posegauge.geometry.neighbours import compact_blocks
from posegauge.geometry.poses import Floats, Indices, Poses

_LEAST_BLOCK, _LANES = 64, 32


class NearestPoints:
    def __init__(self, points: Floats) -> None:
        # Each block is tested against every box, so blocks grow with the mesh.
        rows = np.sort(compact_blocks(points, max(_LEAST_BLOCK, int(np.sqrt(len(points)) / 3))))
        blocks, self._sizes = points.take(rows, axis=0, mode="wrap"), (rows < len(points)).sum(axis=1)
        # Rows that fill whole vector registers are much faster.
        padded = np.pad(blocks, ((0, 0), (0, -blocks.shape[1] % _LANES), (0, 0)), "edge")
        self._blocks = np.ascontiguousarray(padded.mT, float)
        self._boxes = np.array([self._blocks.min(axis=2).T, self._blocks.max(axis=2).T], order="C")

    def mean_distance(self, move: Poses) -> float:
        moved = move[:3, :3] @ self._blocks + move[:3, 3:]
        return _total_distance(moved, self._blocks, self._boxes, self._sizes) / self._sizes.sum()


@kernel
def _total_distance(moved: Floats, blocks: Floats, boxes: Floats, sizes: Indices) -> float:
    """Blocks are (count, 3, points), and their `boxes` (2, 3, count). Distances are squared until the end."""
    total, gaps, spans, least = 0.0, np.empty(len(blocks)), np.empty(len(blocks)), np.empty(moved.shape[2])
    for own in range(len(moved)):
        gaps[:], spans[:], least[:] = 0, 0, np.inf
        for axis in range(3):
            low, high = moved[own, axis].min(), moved[own, axis].max()
            for other in range(len(blocks)):
                below, above = boxes[0, axis, other] - high, low - boxes[1, axis, other]
                gaps[other] += max(below, above, 0.0) ** 2
                spans[other] += (below - above) ** 2
        first, worst = int(spans.argmin()), np.inf
        for turn in range(-1, len(blocks)):
            other = first if turn < 0 else turn
            if gaps[other] >= worst or turn == first:
                continue
            hopeful = 0
            for row in range(len(least)):
                gap = 0.0
                for axis in range(3):
                    at = moved[own, axis, row]
                    gap += max(boxes[0, axis, other] - at, at - boxes[1, axis, other], 0.0) ** 2
                hopeful += gap < least[row]
            if hopeful:
                for column in range(sizes[other]):
                    x, y, z = blocks[other, 0, column], blocks[other, 1, column], blocks[other, 2, column]
                    for row in range(len(least)):
                        square = (moved[own, 0, row] - x) ** 2 + (moved[own, 1, row] - y) ** 2
                        least[row] = min(least[row], square + (moved[own, 2, row] - z) ** 2)
                worst = least.max()
        total += np.sqrt(least[: sizes[own]]).sum()
    return total
