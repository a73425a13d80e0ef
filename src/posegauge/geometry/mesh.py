"""A triangle mesh in millimetres."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from posegauge.geometry.poses import Floats, Indices, Mask, Poses, length, transform
from posegauge.geometry.vertices import VertexCloud

# Few enough to stay in the processor's cache through all steps.
_HASHED_AT_ONCE = 2**15


@dataclass(frozen=True, eq=False)
class Mesh:
    """Vertices (n, 3) and faces (m, 3). A mesh with no faces is a point cloud."""

    vertices: Floats
    faces: Indices

    @classmethod
    def welded(cls, vertices: ArrayLike, faces: ArrayLike = ()) -> Self:
        """Merge repeated vertices, so that ADD does not depend on whether the file shares them."""
        given = np.asarray(vertices)
        columns = np.array(given.T, dtype=np.float32 if given.dtype == np.float32 else float, order="C")
        columns += 0  # Turns -0.0 into 0.0.
        bits = columns.view(f"u{columns.itemsize}")
        kept, renumbered = _merged(bits, *_rough_order(bits))
        if not all(np.array_equal(own.take(renumbered), each) for own, each in zip(kept, bits, strict=True)):
            order = np.argsort(_hashes(bits), kind="stable")
            kept, renumbered = _merged(bits, order, np.count_nonzero(np.diff(bits[:, order]), axis=0) > 0)
        points = np.ascontiguousarray(kept.view(columns.dtype).T, dtype=float)
        return cls(points, renumbered.take(np.asarray(faces, dtype=np.intp).reshape(-1, 3)))

    def moved(self, pose: Poses) -> "Mesh":
        return Mesh(transform(pose, self.vertices), self.faces)

    @cached_property
    def cloud(self) -> VertexCloud:
        return VertexCloud(self.vertices)

    @cached_property
    def bounds(self) -> Floats:
        columns = np.ascontiguousarray(self.vertices.T)
        return np.stack([columns.min(axis=1), columns.max(axis=1)])

    @property
    def extents(self) -> Floats:
        return self.bounds[1] - self.bounds[0]

    @property
    def box_centre(self) -> Floats:
        return self.bounds.mean(axis=0)

    @property
    def diameter(self) -> float:
        return self.cloud.diameter

    @cached_property
    def triangles(self) -> Floats:
        return self.vertices.take(self.faces, axis=0)

    @cached_property
    def area_normals(self) -> Floats:
        """Each face's normal, as long as its area."""
        first, second, third = self.triangles.transpose(1, 0, 2)
        return np.cross(second - first, third - first) / 2

    @cached_property
    def areas(self) -> Floats:
        return length(self.area_normals)

    @property
    def centroid(self) -> Floats:
        """Of the surface, which must have an area."""
        return self.areas @ self.triangles.mean(axis=1) / self.areas.sum()


def _hashes(bits: np.ndarray) -> NDArray[np.uint64]:
    """Sorting one hash is several times faster than sorting rows."""
    keys = np.zeros(bits.shape[1], np.uint64)
    for start in range(0, len(keys), _HASHED_AT_ONCE):
        some = keys[start : start + _HASHED_AT_ONCE]
        for column in bits:
            some += column[start : start + _HASHED_AT_ONCE]
            some ^= some >> np.uint64(31)
            some *= np.uint64(0x9E3779B97F4A7C15)
    return keys


def _rough_order(bits: np.ndarray) -> tuple[Indices, Mask]:
    """The order of the hashes' leading bits, and where those change. Different vertices seldom share them.

    The other bits carry each vertex's row, since a plain sort is several times faster than `argsort`.
    """
    tagged = _hashes(bits)
    row_bits = np.uint64(2 ** len(tagged).bit_length() - 1)
    tagged &= ~row_bits
    rows = np.arange(len(tagged), dtype=np.uint64)
    tagged |= rows
    tagged.sort()
    np.bitwise_and(tagged, row_bits, out=rows)
    tagged ^= rows
    return rows.view(np.int64), tagged[1:] != tagged[:-1]


def _merged(bits: np.ndarray, order: Indices, changes: Mask) -> tuple[np.ndarray, Indices]:
    """The first vertex of each run in this order, and the run that each vertex is in."""
    starts = np.flatnonzero(np.append(True, changes)[: len(order)])
    renumbered = np.empty(len(order), dtype=np.intp)
    renumbered[order] = np.repeat(np.arange(len(starts), dtype=np.int32), np.diff(starts, append=len(order)))
    return bits.take(order.take(starts), axis=1), renumbered
