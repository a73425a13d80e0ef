"""Rough poses: a part's outline, in thousands of rotations, slid over the edges of each tile.

A tile is drawn as a camera that looks straight at it would see it, at a scale at which the part has a fixed size.
So one set of templates serves every lens, distance and corner of the image.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from posegauge.compiled import inlined, kernel
from posegauge.estimate.parts.aspects import PLAINS, Aspects, facing
from posegauge.estimate.search.regions import TILE_RADII, SearchTile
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
_SPREAD = np.exp(-0.5 * (np.arange(-3, 4) / 1.5) ** 2).astype(np.float32)
# Eight responses of at most 31 add up within a byte.
_ZERO, _GAIN, _LACK_GAIN, _TOP = 10, 24, 36, 31
_LEAST_SCORE = 0.1 * _GAIN * _EDGES * _TOP / 2


class Matches(NamedTuple):
    """A row for each peak of a template's score."""

    centres: Floats
    templates: Indices
    scores: Floats


class Templates:
    def __init__(self, aspects: Aspects, rows: Indices, radius: float) -> None:
        """`rows` are the directions that symmetry does not repeat."""
        rolls = rotation_from_vector(np.outer(np.arange(_ROLLS) * 2 * np.pi / _ROLLS, [0, 0, 1]))
        rotations = rolls @ facing(aspects.directions[rows])[:, None]
        outlines, to_image = aspects.outlines[rows, None, :_EDGES], rotations[..., :2, :].mT
        samples = np.concatenate([outlines[..., :6], aspects.plains[rows, None]], axis=2)
        is_absent, samples = np.isnan(samples[..., 0]), np.nan_to_num(samples)
        cells = np.rint(samples[..., :3] @ to_image * (_RADIUS_CELLS / radius)).astype(np.intp) + _RADIUS_CELLS
        tangents = samples[..., 3:] @ to_image
        layers = np.rint(np.arctan2(tangents[..., 1], tangents[..., 0]) / np.pi * _BINS).astype(np.intp) % _BINS
        # Highlights run along a round face, but nothing crosses it.
        crossing = _LACKS + (layers[..., _EDGES:] + _BINS // 2) % _BINS
        layers[..., _EDGES:] = np.where(samples[..., _EDGES:, 3:].any(axis=-1), crossing, _PLAIN)
        layers = np.where(is_absent, _NEUTRAL, layers)
        x, y = cells[..., 0], cells[..., 1]
        offsets = np.ravel_multi_index((layers, y % _STRIDE, x % _STRIDE, y // _STRIDE, x // _STRIDE), _GRIDS)
        self._radius, self._rotations = radius, rotations.reshape(-1, 3, 3)
        self._offsets = np.sort(offsets.reshape(-1, _FEATURES)).astype(np.uint32)
        # A short outline, such as a sheet's from the side, fits many places by chance.
        weights = np.sqrt(aspects.richness[rows])
        self._weights = np.repeat(np.rint(31 * weights), _ROLLS).astype(np.int16)
        # Each group keeps its own best, or a part's look-alike rotations would hide each other.
        self._groups = (np.arange(len(rows))[:, None] * 4 // len(rows) * 6 + np.arange(_ROLLS) * 6 // _ROLLS).ravel()

    def search(self, edges: tuple[Floats, Floats, Floats], tiles: Sequence[SearchTile]) -> Matches:
        """From the unit rays, tangents and strengths of edges, in order from left to right."""
        rays, tangents, strengths = edges
        across = rays[:, 0].copy()

        def search_tile(tile: SearchTile) -> tuple[np.ndarray, Indices, Floats]:
            reach = 1.5 * (TILE_RADII / 2 + 1) * self._radius / tile.distance_mm
            near = slice(*np.searchsorted(across, unit(tile.ray)[0] + np.array([-reach, reach])))
            return self._in_tile(tile.ray, tile.distance_mm, rays[near], tangents[near], strengths[near])

        found = in_threads(search_tile, tiles)
        scores, templates, centres = map(np.concatenate, zip(*found, strict=True))
        return Matches(centres, templates, scores.astype(float))

    def poses_of(self, matches: Matches, rows: Indices) -> Poses:
        """Of the part's centre."""
        centres = matches.centres[rows]
        return make_poses(_looking_along(centres) @ self._rotations[matches.templates[rows]], centres)

    def _in_tile(
        self, ray: Floats, distance: float, rays: Floats, tangents: Floats, strengths: Floats
    ) -> tuple[np.ndarray, Indices, Floats]:
        axes, cells_per_radian = _looking_along(ray), distance * _RADIUS_CELLS / self._radius
        responses = _responses(rays, tangents, strengths, axes, cells_per_radian)
        # An edge is evidence only where such edges are rare.
        chance = np.stack([cv2.blur(each, (_RADIUS_CELLS + 1,) * 2) for each in responses])
        scores, templates, places = _peaks(
            *_slide(_interleaved(responses, chance), self._offsets, self._weights, self._groups)
        )
        spots = (_STRIDE * np.column_stack([places % _ROW, places // _ROW]) - _MIDDLE_SPOT_CELLS) / cells_per_radian
        centres = distance * unit(np.column_stack([spots, np.ones(len(spots))])) @ axes.T
        return scores, templates, centres


def _looking_along(rays: Floats) -> Floats:
    return np.roll(frame_along(rays, np.array([1.0, 0, 0])), -1, axis=-1)


@kernel
def _responses(rays: Floats, tangents: Floats, strengths: Floats, axes: Floats, cells_per_radian: float) -> np.ndarray:
    """For each direction and cell, the strongest edge nearby, fading with distance and angle."""
    height, width, middle = _STRIDE * (_ROW + 1), _STRIDE * _ROW, _MIDDLE_SPOT_CELLS + _RADIUS_CELLS
    drawn = np.zeros((_BINS, height + 6, width + 6), np.float32)
    least_z = np.cos(min(0.75 * width / cells_per_radian, 1.4))
    for row in range(len(rays)):
        z = rays[row, 0] * axes[0, 2] + rays[row, 1] * axes[1, 2] + rays[row, 2] * axes[2, 2]
        if z < least_z:
            continue
        x = y = along_x = along_y = along_z = 0.0
        for axis in range(3):
            x, y = x + rays[row, axis] * axes[axis, 0] / z, y + rays[row, axis] * axes[axis, 1] / z
            along_x, along_y = (
                along_x + tangents[row, axis] * axes[axis, 0],
                along_y + tangents[row, axis] * axes[axis, 1],
            )
            along_z += tangents[row, axis] * axes[axis, 2]
        column, line = x * cells_per_radian + middle + 3.5, y * cells_per_radian + middle + 3.5
        if 0 <= column < width + 6 and 0 <= line < height + 6:
            angle = np.arctan2(along_y - y * along_z, along_x - x * along_z) / np.pi * _BINS + 2 * _BINS
            for near in range(int(angle) - 1, int(angle) + 3):
                cell = near % _BINS, int(line), int(column)
                drawn[cell] = max(drawn[cell], strengths[row] * max(1 - (near - angle) ** 2 / 4, 0.0) ** 2)
    wide, spread = np.zeros((height + 6, width), np.float32), np.zeros((_LACKS, height, width), np.float32)
    for direction in range(_BINS):
        wide[:] = 0
        for tap in range(7):
            for line in range(height + 6):
                _raise_to(wide[line], drawn[direction, line, tap:], _SPREAD[tap])
        for tap in range(7):
            for line in range(height):
                _raise_to(spread[direction, line], wide[line + tap], _SPREAD[tap])
        for line in range(height):
            _raise_to(spread[_PLAIN, line], spread[direction, line], _SPREAD[3])
    spread[_PLAIN] = 1 - np.minimum(1.5 * spread[_PLAIN], 1) ** 2
    return spread


@inlined
def _raise_to(values: np.ndarray, others: np.ndarray, share: float) -> None:
    for index in range(len(values)):
        other = others[index] * share
        values[index] = other if other > values[index] else values[index]


@kernel
def _interleaved(responses: np.ndarray, chance: np.ndarray) -> np.ndarray:
    grids, levels = np.empty(_GRIDS, np.uint8), np.empty(_STRIDE * _ROW, np.uint8)
    grids[_NEUTRAL] = _ZERO
    for layer in range(_NEUTRAL):
        gain = np.float32(_GAIN if layer < _LACKS else -_LACK_GAIN)
        for line in range(responses.shape[1]):
            own, usual = responses[layer % _LACKS, line], chance[layer % _LACKS, line]
            for column in range(len(levels)):
                level = np.float32(_ZERO + 0.5) + gain * (own[column] - usual[column])
                levels[column] = np.int32(min(max(level, np.float32(0)), np.float32(_TOP)))
            for phase in range(_STRIDE):
                into = grids[layer, line % _STRIDE, phase, line // _STRIDE]
                for column in range(_ROW):
                    into[column] = levels[_STRIDE * column + phase]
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
