"""Which points lie near each other.

The tree is FLANN's exact one, from OpenCV, which imports in a sixth of the time that scipy's needs. It searches in
single precision, so it may swap two neighbours that are equally far to seven digits of the points' extent.
The distances that it returns are in double precision.
"""

import numpy as np

from posegauge.geometry.poses import Floats, Indices, length

# FLANN_INDEX_KDTREE_SINGLE and FLANN_CHECKS_UNLIMITED, which OpenCV's Python module does not name.
_BUILD: dict[str, bool | int | float | str] = {"algorithm": 4, "leaf_max_size": 16}
_SEARCH: dict[str, bool | int | float | str] = {"checks": -1}
# Farther than any two points of a cell, so that a search never prefers another group.
_GROUP_SPACING = 2.0**30
# The square of a coordinate must fit in single precision.
_FARTHEST = 1e17
# Several times what single precision can lose of a coordinate.
_ROUNDING = 1e-6
_FIRST_BALL = 256


class Tree:
    """A search among (n, d) finite points. With `groups`, only among those that share the query's group number."""

    def __init__(self, points: Floats, groups: Indices | None = None) -> None:
        # `score` needs no tree, and is spared the import.
        import cv2

        self._points, self._groups = points, groups
        if len(points):
            self._origin = np.median(points[:: 1 + len(points) // 64], axis=0)
            self._present = None if groups is None else np.unique(groups)
            self._index = cv2.flann.Index(self._coordinates(points, groups), _BUILD)

    def nearest(
        self, points: Floats, groups: Indices | None = None, count: int = 1, reach: float = np.inf, slack: float = 1
    ) -> tuple[Floats, Indices]:
        """Distances and rows, (..., count), the nearest first. Where there is no neighbour they are infinity and -1.

        With `slack`, the neighbours may be that many times as far as the nearest ones, and are found sooner.
        """
        flat, shape = points.reshape(-1, points.shape[-1]), (*points.shape[:-1], count)
        distances, rows = np.full((len(flat), count), np.inf), np.full((len(flat), count), -1)
        if len(flat) and (most := min(count, len(self._points))):
            groups = None if groups is None else np.broadcast_to(groups, shape[:-1]).ravel()
            settings = _SEARCH | {"eps": float(slack**2 - 1)}
            found = self._index.knnSearch(self._coordinates(flat, groups), most, params=settings)[0].astype(np.intp)
            gaps = length(self._points.take(found, axis=0) - flat[:, None])
            is_near = gaps < reach
            if self._groups is not None and groups is not None:
                is_near &= self._groups.take(found) == groups[:, None]
            np.copyto(distances[:, :most], gaps, where=is_near)
            np.copyto(rows[:, :most], found, where=is_near)
        return distances.reshape(shape), rows.reshape(shape)

    def within(self, point: Floats, reach: float) -> Indices:
        """The rows, in order, of the points that are at most this far from one point. The tree must have no groups."""
        if len(self._points) == 0:
            return np.zeros(0, dtype=np.intp)
        query = self._coordinates(point[None], None)
        radius = reach + _ROUNDING * (reach + float(np.abs(query).max()))
        room = _FIRST_BALL
        while (ball := self._index.radiusSearch(query, radius**2, room, params=_SEARCH))[0] >= room:
            room *= 8
        count, found, _ = ball
        rows = np.sort(found[0, :count] if count else []).astype(np.intp)
        return rows[length(self._points.take(rows, axis=0) - point) <= reach]

    def _coordinates(self, points: Floats, groups: Indices | None) -> np.ndarray:
        if not np.isfinite(points).all():
            raise ValueError("the points must be finite")
        coordinates = np.clip(points - self._origin, -_FARTHEST, _FARTHEST)
        if self._present is not None and groups is not None:
            coordinates = np.column_stack([coordinates, np.searchsorted(self._present, groups) * _GROUP_SPACING])
        return np.ascontiguousarray(coordinates, dtype=np.float32)


def compact_blocks(points: Floats, most: int) -> Indices:
    """The points' rows as (blocks, size), by halving each block across its longest side until it has at most `most`.

    Rows past the last point fill the blocks up. They stand for points again, as `take(mode="wrap")` reads them.
    """
    halvings = max(0, int(np.ceil(np.log2(len(points) / most))))
    rows = np.arange(-(-len(points) // 2**halvings) * 2**halvings)[None]
    columns = np.ascontiguousarray(points.take(rows[0], axis=0, mode="wrap").T - points[0, :, None], dtype=np.float32)
    for _ in range(halvings):
        count, size = rows.shape
        # A few dozen points show which side is the longest.
        some = columns.take(rows[:, :: 1 + size // 48].T, axis=1)
        axes = np.ptp(some, axis=1).argmax(axis=0)
        order = np.argpartition(columns.take(rows + rows.size * axes[:, None]), size // 2, axis=1)
        order += size * np.arange(count)[:, None]
        rows = rows.take(order).reshape(2 * count, -1)
    return rows


def components(pairs: Indices, count: int) -> Indices:
    """For each of `count` things, the number of the group that the (2, n) pairs join it to, in order of appearance."""
    roots = np.arange(count)
    while (pairs := pairs.compress(pairs[0] != pairs[1], axis=1)).size:
        # Each group joins its lowest neighbour, and then every thing skips ahead to the end of its chain.
        np.minimum.at(roots, np.maximum(*pairs), np.minimum(*pairs))
        while not np.array_equal(further := roots.take(roots), roots):
            roots = further
        pairs = roots.take(pairs)
    return (np.cumsum(roots == np.arange(count)) - 1).take(roots)
