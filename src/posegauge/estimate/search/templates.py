"""Rough poses: a part's outline, in thousands of rotations, slid over the edges of each tile.

A tile is drawn as a camera that looks straight at it would see it, at a scale at which the part has a fixed size.
So one set of templates serves every lens, distance and corner of the image.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from posegauge.compiled import kernel, lean
from posegauge.estimate.arithmetic import Vector, dot, turned_back, turns_of, vector_in
from posegauge.estimate.lanes import LANES, Lanes, store, truncated, where
from posegauge.estimate.parts.aspects import DIRECTIONS, aspect_towards, facing
from posegauge.estimate.parts.footings import Footings
from posegauge.estimate.parts.tiles import TANGENT, AspectTiles
from posegauge.estimate.plain_options import RESTING
from posegauge.estimate.search import sliding
from posegauge.estimate.search.regions import TILE_RADII, SearchTile
from posegauge.estimate.search.scene import Edges
from posegauge.estimate.search.sliding import BINS, EDGES, FEATURES, GROUPS, Bank, best_spots, offsets_of
from posegauge.estimate.threads import in_threads
from posegauge.geometry.poses import Floats, Indices, Poses, frame_along, make_poses, rotation_from_vector, unit

_ROLLS = 30
# Tiles whose rays round to the same multiples of this share their resting templates.
_SAME_RAYS = 0.06


class Matches(NamedTuple):
    """A row for each peak of a template's score."""

    centres: Floats
    templates: Indices
    scores: Floats


class Templates:
    """Of every rotation. `rows` are the directions that symmetry does not repeat."""

    def __init__(self, aspects: AspectTiles, rows: Indices, radius: float) -> None:
        rotations = (turns_about_z(_ROLLS) @ facing(DIRECTIONS[rows])[:, None]).reshape(-1, 3, 3)
        offsets, weights = _features(aspects, rotations, np.eye(3), np.array([0, 0, 1.0]), radius)
        groups = np.arange(len(rows))[:, None] * 4 // len(rows) * 6 + np.arange(_ROLLS) * 6 // _ROLLS
        self._radius, self._rotations = radius, rotations
        self._bank = Bank(np.sort(offsets), weights, groups.ravel())

    def search(self, edges: Edges, tiles: Sequence[SearchTile]) -> Matches:
        """The edges are in order from left to right."""
        columns = np.zeros((7, len(edges[0]) + LANES), np.float32)
        columns[:, :-LANES] = np.column_stack(edges).T
        across = edges[0][:, 0].copy()

        def search_tile(tile: SearchTile) -> Matches:
            ray, (axes, bank) = unit(tile.ray), self._drawing(tile)
            reach = 1.5 * (TILE_RADII / 2 + 1) * self._radius / tile.distance_mm
            near = slice(*np.searchsorted(across, ray[0] + np.array([-reach, reach])).tolist())
            cells_per_radian = float(tile.distance_mm * ray @ axes[:, 2] * sliding.RADIUS_CELLS / self._radius)
            spots, templates, scores = best_spots(columns, near, axes, cells_per_radian, bank)
            rays = np.column_stack([spots, np.ones(len(spots))]) @ np.linalg.inv(axes)
            return Matches(tile.distance_mm * unit(rays), templates, scores)

        none = Matches(np.zeros((0, 3)), np.zeros(0, np.intp), np.zeros(0))
        return Matches(*map(np.concatenate, zip(none, *in_threads(search_tile, tiles), strict=True)))

    def poses_of(self, matches: Matches) -> Poses:
        """Of the part's centre."""
        return make_poses(_looking_along(matches.centres) @ self._rotations[matches.templates], matches.centres)

    def _drawing(self, tile: SearchTile) -> tuple[Floats, Bank]:
        """The axes in which a tile is drawn, and the templates for it."""
        return _looking_along(tile.ray), self._bank


class RestingTemplates(Templates):
    """Of a part that rests on a plane, where `up` is in the camera's axes. A tile is drawn as that plane, from above.

    There are so few such rotations that each template can be exact, which a long, thin part needs.
    """

    def __init__(self, aspects: AspectTiles, footings: Footings, radius: float, up: Floats) -> None:
        self._aspects, self._radius, self._axes = aspects, radius, _looking_along(-up)
        rotations = self._axes @ turns_about_z(RESTING.yaws)[:, None] @ facing(footings.ups[footings.distinct])
        self._rotations = rotations.swapaxes(0, 1).reshape(-1, 3, 3).copy()
        self.heights = np.repeat(footings.heights[footings.distinct], RESTING.yaws)
        """Of each template's centre."""
        self._banks: dict[tuple[float, ...], Bank] = {}

    def poses_of(self, matches: Matches) -> Poses:
        return make_poses(self._rotations[matches.templates], matches.centres)

    def _drawing(self, tile: SearchTile) -> tuple[Floats, Bank]:
        cell, count = tuple(np.rint(unit(tile.ray) / _SAME_RAYS)), len(self._rotations)
        if cell not in self._banks:
            ray = unit(np.array(cell))
            features = _features(self._aspects, self._rotations, self._slanted(ray), ray, self._radius)
            self._banks[cell] = Bank(*features, np.arange(count) * GROUPS // count)
        return self._slanted(tile.ray), self._banks[cell]

    def _slanted(self, ray: Floats) -> Floats:
        """The plane's axes, sheared so that this ray is drawn at the origin."""
        down = self._axes[:, 2]
        return self._axes - np.outer(down, ray @ self._axes / (ray @ down) * [1, 1, 0])


def turns_about_z(count: int) -> Floats:
    return rotation_from_vector(np.outer(np.arange(count) * 2 * np.pi / count, [0, 0, 1]))


def _looking_along(rays: Floats) -> Floats:
    return np.roll(frame_along(rays, np.array([1.0, 0, 0])), -1, axis=-1)


@kernel
def _features(
    aspects: AspectTiles, rotations: Floats, axes: Floats, ray: Floats, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    """The offsets and weights of a `Bank`, for a part that is seen along `ray` and drawn in these `axes`."""
    offsets, weights = np.empty((len(rotations), FEATURES), np.int32), np.empty(len(rotations), np.int32)
    own = np.empty(FEATURES + LANES, np.int32)
    for row, rotation in enumerate(rotations):
        aspect = aspect_towards(*turned_back(rotation, -ray[0], -ray[1], -ray[2]))
        right = turned_back(rotation, axes[0, 0], axes[1, 0], axes[2, 0])
        down = turned_back(rotation, axes[0, 1], axes[1, 1], axes[2, 1])
        # A short outline, such as a sheet's from the side, fits many places by chance.
        weights[row] = round(sliding.FULL_WEIGHT * np.sqrt(aspects.richness[aspect]))
        for first in range(0, EDGES, LANES):
            store(own, first, _offsets(aspects.outlines[aspect, first // LANES], right, down, radius, True))
        for first in range(0, FEATURES - EDGES, LANES):
            store(own, EDGES + first, _offsets(aspects.plains[aspect, first // LANES], right, down, radius, False))
        for feature in range(FEATURES):
            offsets[row, feature] = own[feature]
    return offsets, weights


@lean
def _offsets(tile: np.ndarray, right: Vector, down: Vector, radius: float, is_edge: bool) -> Lanes:
    point, tangent = vector_in(tile, 0), vector_in(tile, TANGENT)
    layer = truncated(2 * BINS * turns_of(dot(tangent, right), dot(tangent, down)) + 0.5) % BINS
    if not is_edge:
        # Highlights run along a round face, but nothing crosses it.
        layer = where(dot(tangent, tangent) > 0, sliding.LACKS + (layer + BINS // 2) % BINS, sliding.PLAIN)
    # A sample that is lacking is NaN.
    layer = where(abs(point[0]) >= 0, layer, sliding.NEUTRAL)
    return offsets_of(layer, dot(point, right) / radius, dot(point, down) / radius)
