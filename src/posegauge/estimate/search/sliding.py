"""The edges of one tile as grids of bytes, and the scores of many templates at every spot of it."""

from typing import NamedTuple

import cv2
import numpy as np

from posegauge.compiled import kernel, lean
from posegauge.estimate.arithmetic import turned_back, turns_of
from posegauge.estimate.lanes import LANES, Lanes, any_lane, byte_runs, load, spread, store, truncated, where
from posegauge.estimate.parts.aspects import PLAINS
from posegauge.estimate.search.regions import TILE_RADII
from posegauge.geometry.poses import Floats, Indices

GROUPS, EDGES = 24, 56
FEATURES = EDGES + PLAINS
# A layer for each direction of an edge, one for the lack of edges, one for the lack of each direction, and one that
# says nothing.
BINS = 12
PLAIN, LACKS, NEUTRAL = BINS, BINS + 1, 2 * BINS + 1
RADIUS_CELLS = 24
FULL_WEIGHT = 31

# Templates are placed at every third cell, so the cells are stored as nine interleaved grids.
_STRIDE = 3
_SPOTS = TILE_RADII * RADIUS_CELLS // _STRIDE
_SIDE = _SPOTS + 2 * RADIUS_CELLS // _STRIDE
_MIDDLE_SPOT_CELLS = _STRIDE * (_SPOTS - 1) / 2
# An edge answers in a patch around it. The rows in which edges are drawn have room for that.
_REACH = 3
_FADING = np.exp(-0.5 * (np.arange(_REACH + 1) / 1.5) ** 2).astype(np.float32)
_DRAWN_LINES, _DRAWN_ROW = _STRIDE * _SIDE + 2 * _REACH, _SIDE + LANES
# Eight responses of at most 31 add up within a byte.
_ZERO, _GAIN, _LACK_GAIN, _TOP, _ADDED_AT_ONCE = 10, 24, 36, 31, 8
_LEAST_SCORE = 0.1 * _GAIN * EDGES * FULL_WEIGHT / 2
_SPOTS_A_LANE, _EVERY_OTHER_BYTE, _HALF_WORD, _LOW_HALF = 4, 0x00FF00FF, 16, 0xFFFF


class Bank(NamedTuple):
    """A row for each template: where its features are read, and what it counts for."""

    offsets: np.ndarray
    weights: np.ndarray
    groups: Indices
    """Each group keeps its own best, or a part's look-alike rotations would hide each other."""


@lean
def offsets_of(layer: Lanes, x_radii: Lanes, y_radii: Lanes) -> Lanes:
    """Where features are read that lie so far from a template's centre."""
    x, y = _cell(x_radii), _cell(y_radii)
    grid = (layer * _STRIDE + y % _STRIDE) * _STRIDE + x % _STRIDE
    return (grid * _SIDE + y // _STRIDE) * _SIDE + x // _STRIDE


@lean
def _cell(radii: Lanes) -> Lanes:
    """Seen aslant, a tall part may reach a little beyond its radius."""
    return min(max(truncated((radii + 1) * RADIUS_CELLS + 0.5), 0), 2 * RADIUS_CELLS - 1)


def best_spots(
    edges: np.ndarray, rows: slice, axes: Floats, cells_per_radian: float, bank: Bank
) -> tuple[Floats, Indices, Floats]:
    """The peaks of the templates' scores: where each is drawn, its template, and its score.

    `edges` are (7, n): rays, tangents and strengths, with LANES more columns after these `rows`.
    A ray is drawn at its first two coordinates in these `axes`, over its third.
    """
    responses = _responses(_drawn(edges, rows.start, rows.stop, axes, cells_per_radian))
    # An edge is evidence only where such edges are rare.
    middles = np.ascontiguousarray(responses[:, 1::_STRIDE, 1].transpose(1, 2, 0))
    chance = np.ascontiguousarray(cv2.blur(middles, (RADIUS_CELLS // _STRIDE + 1,) * 2).transpose(2, 0, 1))
    peaks = _peaks(_bests(_as_bytes(responses, chance), bank))
    spots = (_STRIDE * peaks[:, :2] - _MIDDLE_SPOT_CELLS) / cells_per_radian
    return spots, _LOW_HALF - (peaks[:, 2] & _LOW_HALF), (peaks[:, 2] >> _HALF_WORD).astype(float)


def _bests(grids: np.ndarray, bank: Bank) -> np.ndarray:
    """For each group, line and column, a word: the best score, and then its template, counted down from _LOW_HALF."""
    # A lane holds four neighbouring spots, and the lanes two lines.
    words = _slide(grids, *bank).reshape(GROUPS, _SPOTS // 2, _SPOTS_A_LANE, 2, -1)
    return words.transpose(0, 1, 3, 4, 2).reshape(GROUPS, _SPOTS, _SPOTS)


@kernel
def _drawn(edges: np.ndarray, start: int, stop: int, axes: Floats, cells_per_radian: float) -> np.ndarray:
    """For each direction and cell, the strongest edge in it, fading with the angle."""
    drawn = np.zeros((BINS, _DRAWN_LINES, _STRIDE, _DRAWN_ROW), np.float32)
    cells, places, values = drawn.ravel(), np.empty((2, LANES), np.int32), np.empty((4, LANES), np.float32)
    middle = _MIDDLE_SPOT_CELLS + RADIUS_CELLS + _REACH + 0.5
    for at in range(start, stop, LANES):
        x, y, z = turned_back(axes, load(edges[0], at), load(edges[1], at), load(edges[2], at))
        column, line = x / z * cells_per_radian + middle, y / z * cells_per_radian + middle
        is_in = (z > 0) & (min(column, line) >= 0) & (max(column, line) < _DRAWN_LINES)
        if not any_lane(is_in):
            continue
        along_x, along_y, along_z = turned_back(axes, load(edges[3], at), load(edges[4], at), load(edges[5], at))
        angle = 2 * BINS * turns_of(along_x - x / z * along_z, along_y - y / z * along_z) + BINS
        first, across = truncated(angle) - 1, truncated(column)
        place = (truncated(line) * _STRIDE + across % _STRIDE) * _DRAWN_ROW + across // _STRIDE
        store(places, 0, where(is_in, place, -1))
        store(places, 1, first)
        for near in range(len(values)):
            share = max(1 - (first + near - angle) * (first + near - angle) / 4, 0.0)
            store(values, near, load(edges[6], at) * share * share)
        for lane in range(LANES):
            for near in range(len(values) if places[0, lane] >= 0 else 0):
                cell = np.uint64((places[1, lane] + near) % BINS * drawn[0].size + places[0, lane])
                cells[cell] = max(cells[cell], values[near, lane])
    return drawn


@kernel
def _responses(drawn: np.ndarray) -> np.ndarray:
    """For each direction and cell, the strongest edge nearby, fading with distance; then how plain the cell is."""
    responses = np.empty((LACKS, _STRIDE * _SIDE, _STRIDE, _SIDE), np.float32)
    down, plain = np.empty(_STRIDE * _DRAWN_ROW, np.float32), responses[PLAIN].ravel()
    plain[:] = 0
    for direction in range(BINS):
        given, own = drawn[direction].ravel(), responses[direction].ravel()
        for line in range(_STRIDE * _SIDE):
            for at in range(0, len(down), LANES):
                best = spread(0.0)
                for step in range(2 * _REACH + 1):
                    best = max(best, _FADING[abs(step - _REACH)] * load(given, (line + step) * len(down) + at))
                store(down, at, best)
            for right in range(_STRIDE):
                for at in range(0, _SIDE, LANES):
                    best, into = spread(0.0), (line * _STRIDE + right) * _SIDE + at
                    for step in range(2 * _REACH + 1):
                        aside = (right + step) % _STRIDE * _DRAWN_ROW + (right + step) // _STRIDE
                        best = max(best, _FADING[abs(step - _REACH)] * load(down, aside + at))
                    store(own, into, best)
                    store(plain, into, max(load(plain, into), best))
    for at in range(len(plain)):
        plain[at] = 1 - min(np.float32(1.5) * plain[at], np.float32(1)) ** 2
    return responses


@kernel
def _as_bytes(responses: np.ndarray, chance: np.ndarray) -> np.ndarray:
    grids, levels = np.empty((NEUTRAL + 1, _STRIDE, _STRIDE, _SIDE**2), np.uint8), np.empty(_SIDE**2, np.int32)
    grids[NEUTRAL] = _ZERO
    for layer in range(NEUTRAL):
        gain = _GAIN if layer < LACKS else -_LACK_GAIN
        own, usual = responses[layer % LACKS].ravel(), chance[layer % LACKS].ravel()
        for down in range(_STRIDE):
            for right in range(_STRIDE):
                for line in range(_SIDE):
                    first = ((_STRIDE * line + down) * _STRIDE + right) * _SIDE
                    for at in range(0, _SIDE, LANES):
                        level = _ZERO + 0.5 + gain * (load(own, first + at) - load(usual, line * _SIDE + at))
                        store(levels, line * _SIDE + at, min(max(level, 0.0), _TOP))
                into = grids[layer, down, right]
                for at in range(len(into)):
                    into[at] = levels[at]
    return grids.ravel()


@kernel
def _slide(grids: np.ndarray, offsets: np.ndarray, weights: np.ndarray, groups: Indices) -> np.ndarray:
    bests = np.zeros((GROUPS, 2 * _SPOTS, LANES), np.int32)
    for template in range(len(offsets)):
        _slide_one(grids, offsets[template], weights[template], _LOW_HALF - template, bests[groups[template]])
    return bests


@lean
def _slide_one(grids: np.ndarray, offsets: np.ndarray, weight: int, name: int, bests: np.ndarray) -> None:
    for line in range(0, _SPOTS, 2):
        even = odd = spread(0)
        for first in range(0, FEATURES, _ADDED_AT_ONCE):
            sums = spread(0)
            for feature in range(_ADDED_AT_ONCE):
                at = line * _SIDE + offsets[np.uint64(first + feature)]
                sums += byte_runs(grids, at, at + _SIDE)
            even += sums & _EVERY_OTHER_BYTE
            odd += (sums >> 8) & _EVERY_OTHER_BYTE
        for spot, total in enumerate((even & _LOW_HALF, odd & _LOW_HALF, even >> _HALF_WORD, odd >> _HALF_WORD)):
            word = ((total - _ZERO * FEATURES) >> 1) * (weight << _HALF_WORD) + name
            store(bests, 2 * line + spot, max(load(bests, 2 * line + spot), word))


@kernel
def _peaks(bests: np.ndarray) -> Indices:
    """Rows of a column, a line, and the word there."""
    found, count = np.empty((bests.size, 3), np.intp), 0
    for grid in bests:
        for line in range(_SPOTS):
            for column in range(_SPOTS):
                score = top = grid[line, column] >> _HALF_WORD
                if score <= _LEAST_SCORE:
                    continue
                for near_line in range(max(line - 1, 0), min(line + 2, _SPOTS)):
                    for near_column in range(max(column - 1, 0), min(column + 2, _SPOTS)):
                        top = max(top, grid[near_line, near_column] >> _HALF_WORD)
                found[count, 0], found[count, 1], found[count, 2] = column, line, grid[line, column]
                count += score == top
    return found[:count].copy()
