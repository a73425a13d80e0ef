"""Rough poses: a part's outline, in thousands of rotations, slid over the edges of each tile.

A tile is drawn as a camera that looks straight at it would see it, at a scale at which the part has a fixed size.
So one set of templates serves every lens, distance and corner of the image.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from posegauge.compiled import inlined, kernel
from posegauge.estimate.arithmetic import dot, turned_back
from posegauge.estimate.lanes import LANES, load, store
from posegauge.estimate.parts.aspects import PLAINS, Aspects, aspect_towards, facing
from posegauge.estimate.parts.footings import Footings
from posegauge.estimate.plain_options import RESTING
from posegauge.estimate.search.regions import TILE_RADII, SearchTile
from posegauge.estimate.search.scene import Edges
from posegauge.estimate.threads import in_threads
from posegauge.geometry.poses import Floats, Indices, Poses, frame_along, make_poses, rotation_from_vector, unit

_ROLLS, _GROUPS, _EDGES = 30, 24, 56
_FEATURES = _EDGES + PLAINS
# A layer for each direction of an edge, one for the lack of edges, one for the lack of each direction, and one that
# says nothing.
_BINS = 12
_PLAIN, _LACKS, _NEUTRAL, _LAYERS = _BINS, _BINS + 1, 2 * _BINS + 1, 2 * _BINS + 2
# Templates are placed at every third cell, so the cells are stored as nine interleaved grids.
_RADIUS_CELLS, _STRIDE = 24, 3
_SPOTS = TILE_RADII * _RADIUS_CELLS // _STRIDE
_ROW = _SPOTS + 2 * _RADIUS_CELLS // _STRIDE + 1
_GRIDS = _LAYERS, _STRIDE, _STRIDE, _ROW + 1, _ROW
_MIDDLE_SPOT_CELLS = _STRIDE * (_SPOTS - 1) / 2
# An edge answers in a patch around it.
_REACH, _MARGIN = 3, 6
_FADING = np.exp(-0.5 * (np.arange(-_REACH, _REACH + 1) / 1.5) ** 2).astype(np.float32)
_FADING_ROW = np.pad(_FADING, (0, LANES - len(_FADING)))
# Eight responses of at most 31 add up within a byte.
_ZERO, _GAIN, _LACK_GAIN, _TOP = 10, 24, 36, 31
_LEAST_SCORE = 0.1 * _GAIN * _EDGES * _TOP / 2
# Tiles whose rays round to the same multiples of this share their resting templates.
_SAME_RAYS = 0.06


class Matches(NamedTuple):
    """A row for each peak of a template's score."""

    centres: Floats
    templates: Indices
    scores: Floats


class Bank(NamedTuple):
    """A row for each template: where its features are read, and what it counts for."""

    offsets: np.ndarray
    weights: np.ndarray
    groups: Indices
    """Each group keeps its own best, or a part's look-alike rotations would hide each other."""


class Templates:
    """Of every rotation. `rows` are the directions that symmetry does not repeat."""

    def __init__(self, aspects: Aspects, rows: Indices, radius: float) -> None:
        rotations = (turns_about_z(_ROLLS) @ facing(aspects.directions[rows])[:, None]).reshape(-1, 3, 3)
        offsets, weights = _features(aspects, rotations, np.eye(3), np.array([0, 0, 1.0]), radius)
        groups = np.arange(len(rows))[:, None] * 4 // len(rows) * 6 + np.arange(_ROLLS) * 6 // _ROLLS
        self._radius, self._rotations = radius, rotations
        self._bank = Bank(np.sort(offsets), weights, groups.ravel())

    def search(self, edges: Edges, tiles: Sequence[SearchTile]) -> Matches:
        """The edges are in order from left to right."""
        rays, tangents, strengths = edges
        across = rays[:, 0].copy()

        def search_tile(tile: SearchTile) -> Matches:
            reach = 1.5 * (TILE_RADII / 2 + 1) * self._radius / tile.distance_mm
            near = slice(*np.searchsorted(across, unit(tile.ray)[0] + np.array([-reach, reach])))
            return _matches((rays[near], tangents[near], strengths[near]), tile, *self._drawing(tile), self._radius)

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

    def __init__(self, aspects: Aspects, footings: Footings, radius: float, up: Floats) -> None:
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
            self._banks[cell] = Bank(*features, np.arange(count) * _GROUPS // count)
        return self._slanted(tile.ray), self._banks[cell]

    def _slanted(self, ray: Floats) -> Floats:
        """The plane's axes, sheared so that this ray is drawn at the origin."""
        down = self._axes[:, 2]
        return self._axes - np.outer(down, ray @ self._axes / (ray @ down) * [1, 1, 0])


def turns_about_z(count: int) -> Floats:
    return rotation_from_vector(np.outer(np.arange(count) * 2 * np.pi / count, [0, 0, 1]))


def _matches(edges: Edges, tile: SearchTile, axes: Floats, bank: Bank, radius: float) -> Matches:
    """A ray is drawn at its first two coordinates in these `axes`, over its third."""
    depth = tile.distance_mm * unit(tile.ray) @ axes[:, 2]
    cells_per_radian = float(depth * _RADIUS_CELLS / radius)
    responses = _responses(*edges, axes, cells_per_radian)
    # An edge is evidence only where such edges are rare.
    chance = cv2.blur(_spots_of(responses), (_RADIUS_CELLS // _STRIDE + 1,) * 2)
    scores, templates, places = _peaks(*_slide(_interleaved(responses, chance), *bank))
    spots = (_STRIDE * np.column_stack([places % _ROW, places // _ROW]) - _MIDDLE_SPOT_CELLS) / cells_per_radian
    centres = tile.distance_mm * unit(np.column_stack([spots, np.ones(len(spots))]) @ np.linalg.inv(axes))
    return Matches(centres, templates, scores.astype(float))


@kernel
def _features(
    aspects: Aspects, rotations: Floats, axes: Floats, ray: Floats, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    """The offsets and weights of a `Bank`, for a part that is seen along `ray` and drawn in these `axes`."""
    offsets, weights = np.empty((len(rotations), _FEATURES), np.uint32), np.empty(len(rotations), np.int16)
    for row, rotation in enumerate(rotations):
        aspect = aspect_towards(*turned_back(rotation, -ray[0], -ray[1], -ray[2]))
        right = turned_back(rotation, axes[0, 0], axes[1, 0], axes[2, 0])
        down = turned_back(rotation, axes[0, 1], axes[1, 1], axes[2, 1])
        # A short outline, such as a sheet's from the side, fits many places by chance.
        weights[row] = round(_TOP * np.sqrt(aspects.richness[aspect]))
        for feature in range(_FEATURES):
            is_edge = feature < _EDGES
            own = aspects.outlines[aspect, feature] if is_edge else aspects.plains[aspect, feature - _EDGES]
            point, tangent = (own[0], own[1], own[2]), (own[3], own[4], own[5])
            layer, x, y = _NEUTRAL, _RADIUS_CELLS, _RADIUS_CELLS
            if not np.isnan(own[0]):
                layer = round(np.arctan2(dot(tangent, down), dot(tangent, right)) / np.pi * _BINS) % _BINS
                x, y = _cell(dot(point, right) / radius), _cell(dot(point, down) / radius)
                if not is_edge:
                    # Highlights run along a round face, but nothing crosses it.
                    layer = _LACKS + (layer + _BINS // 2) % _BINS if dot(tangent, tangent) else _PLAIN
            grid = (layer * _STRIDE + y % _STRIDE) * _STRIDE + x % _STRIDE
            offsets[row, feature] = (grid * (_ROW + 1) + y // _STRIDE) * _ROW + x // _STRIDE
    return offsets, weights


@inlined
def _cell(radii: float) -> int:
    """Seen aslant, a tall part may reach a little beyond its radius."""
    return round((min(max(radii, -1.0), 1.0) + 1) * _RADIUS_CELLS)


def _looking_along(rays: Floats) -> Floats:
    return np.roll(frame_along(rays, np.array([1.0, 0, 0])), -1, axis=-1)


@kernel
def _responses(rays: Floats, tangents: Floats, strengths: Floats, axes: Floats, cells_per_radian: float) -> np.ndarray:
    """For each direction and cell, the strongest edge nearby, fading with distance and angle. It has a margin."""
    spread = np.zeros((_LACKS, _STRIDE * (_ROW + 1) + 2 * _MARGIN, _STRIDE * _ROW + 2 * _MARGIN), np.float32)
    middle, (_, lines, columns) = _MIDDLE_SPOT_CELLS + _RADIUS_CELLS + _MARGIN + 0.5, spread.shape
    cells, across = spread.ravel(), load(_FADING_ROW.copy(), 0)
    for row in range(len(rays)):
        x, y, z = turned_back(axes, rays[row, 0], rays[row, 1], rays[row, 2])
        column, line = x / z * cells_per_radian + middle, y / z * cells_per_radian + middle
        if not (z > 0 and _REACH <= column < columns - _REACH and _REACH <= line < lines - _REACH):
            continue
        along_x, along_y, along_z = turned_back(axes, tangents[row, 0], tangents[row, 1], tangents[row, 2])
        angle = np.arctan2(along_y - y / z * along_z, along_x - x / z * along_z) / np.pi * _BINS + 2 * _BINS
        for near in range(int(angle) - 1, int(angle) + 3):
            strength = np.float32(strengths[row] * max(1 - (near - angle) ** 2 / 4, 0.0) ** 2)
            first = ((near % _BINS * lines) + int(line) - _REACH) * columns + int(column) - _REACH
            for down in range(len(_FADING)):
                at = first + down * columns
                store(cells, at, max(load(cells, at), strength * _FADING[down] * across))
    plain = spread[_PLAIN].ravel()
    for direction in range(_BINS):
        own = spread[direction].ravel()
        for at in range(len(plain)):
            plain[at] = max(plain[at], own[at])
    for at in range(len(plain)):
        plain[at] = 1 - min(np.float32(1.5) * plain[at], np.float32(1)) ** 2
    return spread


@kernel
def _spots_of(responses: np.ndarray) -> np.ndarray:
    """Every third cell, as an image with a channel for each layer."""
    spots = np.empty((_ROW + 1, _ROW, _LACKS), np.float32)
    for layer in range(_LACKS):
        for line in range(_ROW + 1):
            for column in range(_ROW):
                spots[line, column, layer] = responses[
                    layer, _MARGIN + 1 + _STRIDE * line, _MARGIN + 1 + _STRIDE * column
                ]
    return spots


@kernel
def _interleaved(responses: np.ndarray, chance: np.ndarray) -> np.ndarray:
    grids, usual = np.empty(_GRIDS, np.uint8), np.empty(_ROW, np.float32)
    grids[_NEUTRAL] = _ZERO
    for layer in range(_NEUTRAL):
        gain = np.float32(_GAIN if layer < _LACKS else -_LACK_GAIN)
        for line in range(_ROW + 1):
            for column in range(_ROW):
                usual[column] = np.float32(_ZERO + 0.5) - gain * chance[line, column, layer % _LACKS]
            for down in range(_STRIDE):
                for right in range(_STRIDE):
                    own = responses[layer % _LACKS, _MARGIN + _STRIDE * line + down, _MARGIN + right :]
                    into = grids[layer, down, right, line]
                    for column in range(_ROW):
                        level = usual[column] + gain * own[_STRIDE * column]
                        into[column] = np.int32(min(max(level, np.float32(0)), np.float32(_TOP)))
    return grids.ravel()


@kernel
def _peaks(scores: np.ndarray, templates: np.ndarray) -> tuple[np.ndarray, np.ndarray, Indices]:
    found, count = np.empty((3, scores.size), np.intp), 0
    for group in range(_GROUPS):
        grid = scores[group].reshape(_SPOTS, _ROW)
        for line in range(_SPOTS):
            for column in range(_SPOTS):
                score = grid[line, column]
                if (
                    score > _LEAST_SCORE
                    and score == grid[max(line - 1, 0) : line + 2, max(column - 1, 0) : min(column + 2, _SPOTS)].max()
                ):
                    found[:, count] = (
                        np.intp(score),
                        np.intp(templates[group, line * _ROW + column]),
                        line * _ROW + column,
                    )
                    count += 1
    return found[0, :count].copy(), found[1, :count].copy(), found[2, :count].copy()


@kernel
def _slide(
    grids: np.ndarray, offsets: np.ndarray, weights: np.ndarray, groups: Indices
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's best score and template at each spot. A feature adds one unbroken run of bytes to all spots."""
    size = _SPOTS * _ROW
    scores, templates = np.zeros((_GROUPS, size), np.int16), np.zeros((_GROUPS, size), np.int16)
    sums = np.empty(size, np.int16)
    for template in range(len(offsets)):
        sums[:] = -_ZERO * _FEATURES
        for first in range(0, _FEATURES, 8):
            own = offsets[template, first:]
            a, b, c, d = grids[own[0] :], grids[own[1] :], grids[own[2] :], grids[own[3] :]
            e, f, g, h = grids[own[4] :], grids[own[5] :], grids[own[6] :], grids[own[7] :]
            for at in range(size):
                sums[at] += np.uint8(a[at] + b[at] + c[at] + d[at] + e[at] + f[at] + g[at] + h[at])
        best, chosen, weight = scores[groups[template]], templates[groups[template]], weights[template]
        for at in range(size):
            score = np.int16(np.int16(sums[at] >> 1) * weight)
            chosen[at] = np.int16(template) if score > best[at] else chosen[at]
            best[at] = max(score, best[at])
    return scores, templates
