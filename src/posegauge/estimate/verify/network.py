"""A small network that turns the signs of one viewpoint into the log odds of a pose (after Zaheer et al. 2017).

Each sample is judged alone, and the judgements are pooled. benchmarks/verifier fits the weights to simulated captures.
"""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any, NamedTuple

import numpy as np

from posegauge.compiled import bare, kernel, lean
from posegauge.estimate.cues.maps import Maps
from posegauge.estimate.lanes import HAS_AVX_512, LANES, any_lane, load, spread, store, total
from posegauge.estimate.parts.tiles import AspectTiles
from posegauge.estimate.verify.signs import Signs, read_signs, room_for_signs
from posegauge.geometry.poses import Floats, Indices, Poses

Array = Any
Weights = Mapping[str, Array]

SIDES = 4
SCOUT = "scout "
"""The names of a much smaller network's weights begin so. It imitates the one for viewpoints with depth."""

# So many units are summed side by side, which keeps the multipliers busy. Only AVX-512 has the registers for eight.
_UNITS = 8 if HAS_AVX_512 else 4


class Dense(NamedTuple):
    """`weights` have a row for each group of units. In it each input has `_UNITS` in turn."""

    weights: np.ndarray
    biases: np.ndarray


class Judge(NamedTuple):
    """Two layers for each sample. `whole` adds the pose's own signs to the biases of the first."""

    first: Dense
    whole: np.ndarray
    second: Dense


class Network(NamedTuple):
    outline: Judge
    surface: Judge
    head: tuple[Dense, Dense]
    last: np.ndarray


class Workspace(NamedTuple):
    biases: np.ndarray
    live: np.ndarray
    hidden: np.ndarray
    judgements: np.ndarray


@cache
def fitted_weights(has_depth: bool) -> dict[str, np.ndarray]:
    """Viewpoints with and without depth each have their own, since they differ in what can mislead."""
    with weights_file(has_depth).open("rb") as file:
        return dict(np.load(file))


def weights_file(has_depth: bool) -> Traversable:
    return files(__package__) / ("with_depth.npz" if has_depth else "without_depth.npz")


@cache
def fitted_network(has_depth: bool, is_scout: bool = False) -> Network:
    prefix = SCOUT if is_scout and has_depth else ""
    weights = {
        name.removeprefix(prefix): own for name, own in fitted_weights(has_depth).items() if name.startswith(prefix)
    }

    def dense(name: str) -> Dense:
        groups = weights[name].reshape(len(weights[name]), -1, _UNITS)
        return Dense(groups.swapaxes(0, 1).reshape(groups.shape[1], -1).copy(), weights[f"{name} bias"])

    def judge(name: str) -> Judge:
        return Judge(dense(f"{name} 1"), weights[f"{name} whole"], dense(f"{name} 2"))

    return Network(judge("outline"), judge("surface"), (dense("head 1"), dense("head 2")), weights["head 3"])


@kernel
def view_odds(
    maps: Maps, cues: Indices, aspects: AspectTiles, size: float, poses: Poses, samples: int, network: Network
) -> Floats:
    """For each pose of the part's centre, that it is right and that it is tight; NaN if too little is in view."""
    odds, (signs, scratch) = np.full((len(poses), 2), np.nan), room_for_signs(samples)
    first, second = network.head
    inputs = first.weights.shape[1] // _UNITS
    widest = max(inputs, len(first.biases), len(network.outline.first.biases), signs.outline.shape[1])
    tiles = np.zeros((SIDES + 5, widest, LANES), np.float32)
    hidden, judgements, pooled, sums = tiles[0], tiles[1], tiles[2], tiles[3:]
    room = Workspace(np.zeros(widest, np.float32), np.zeros(widest, np.uint32), hidden, judgements)
    # The head takes a pose in each lane.
    waiting, count = np.zeros(LANES, np.intp), 0
    for row in range(len(poses)):
        if read_signs(maps, cues, aspects, size, poses[row], signs, scratch):
            _pool(signs, network, room, sums, pooled[:, count])
            waiting[count] = row
            count += 1
        if count == LANES or (count and row == len(poses) - 1):
            _apply(pooled, first.weights, first.biases, room.live, hidden)
            _apply(hidden, second.weights, second.biases, room.live, judgements)
            for lane in range(count):
                for which in range(2):
                    odds[waiting[lane], which] = _weighted(judgements[:, lane], network.last[:, which])
            count = 0
    return odds


@lean
def _weighted(values: np.ndarray, weights: np.ndarray) -> float:
    result = 0.0
    for at in range(len(weights)):
        result += values[at] * weights[at]
    return result


@bare
def _pool(signs: Signs, network: Network, room: Workspace, sums: np.ndarray, pooled: np.ndarray) -> None:
    """The outline's mean judgement, its worst and best side's, and the creases'; the surface's; the pose's own signs.

    A part that has slid along itself is wrong only at its ends, which is why the sides count apart.
    """
    width, surface_width = len(network.outline.second.biases), len(network.surface.second.biases)
    _set_biases(network.outline, signs.whole, room.biases)
    for tile in range(len(signs.outline)):
        _judge(signs.outline[tile], network.outline, room)
        for side in range(SIDES + 1):
            _accumulate(room.judgements, width, load(signs.sides, tile) == side, sums[side])
    _set_biases(network.surface, signs.whole, room.biases)
    for tile in range(len(signs.surface)):
        _judge(signs.surface[tile], network.surface, room)
        _accumulate(room.judgements, surface_width, spread(True), sums[SIDES + 1])
    counts = room.biases
    for side in range(SIDES + 1):
        counts[side] = 0
        for tile in range(len(signs.sides)):
            counts[side] += total(load(signs.sides, tile) == side)
    for unit in range(width):
        own = _taken(sums[0], unit), _taken(sums[1], unit), _taken(sums[2], unit), _taken(sums[3], unit)
        within = _taken(sums[SIDES], unit)
        overall = (own[0] + own[1] + own[2] + own[3] + within) / np.float32(signs.sides.size)
        worst, best = np.float32(np.inf), np.float32(0)
        for side in range(SIDES):
            mean = (own[side] + overall) / (counts[side] + np.float32(1))
            worst, best = min(worst, mean), max(best, mean)
        pooled[unit], pooled[width + unit], pooled[2 * width + unit] = overall, worst, best
        pooled[3 * width + unit] = (within + overall) / (counts[SIDES] + np.float32(1))
    for unit in range(surface_width):
        pooled[4 * width + unit] = _taken(sums[SIDES + 1], unit) / (len(signs.surface) * LANES)
    for sign in range(len(signs.whole)):
        pooled[4 * width + surface_width + sign] = signs.whole[sign]


@lean
def _accumulate(values: np.ndarray, count: int, is_member: Any, sums: np.ndarray) -> None:
    share = 1.0 * is_member
    for unit in range(count):
        store(sums, unit, load(sums, unit) + share * load(values, unit))


@lean
def _taken(sums: np.ndarray, unit: int) -> float:
    """The total of a row, which is then cleared."""
    result = total(load(sums, unit))
    store(sums, unit, 0.0)
    return result


@lean
def _set_biases(judge: Judge, whole: np.ndarray, biases: np.ndarray) -> None:
    for unit in range(len(judge.first.biases)):
        biases[unit] = judge.first.biases[unit]
    for sign in range(len(whole)):
        value, weights = whole[sign], judge.whole[sign]
        for unit in range(len(weights)):
            biases[unit] += value * weights[unit]


@lean
def _judge(tile: np.ndarray, judge: Judge, room: Workspace) -> None:
    _apply(tile, judge.first.weights, room.biases, room.live, room.hidden)
    _apply(room.hidden, judge.second.weights, judge.second.biases, room.live, room.judgements)


@bare
def _apply(inputs: np.ndarray, weights: np.ndarray, biases: np.ndarray, live: np.ndarray, outputs: np.ndarray) -> None:
    """A layer and its rectifier. Inputs that are zero in every lane, as those of an absent cue are, cost nothing."""
    count = 0
    for row in range(weights.shape[1] // _UNITS):
        live[np.uint64(count)] = row
        count += any_lane(load(inputs, row) != 0)
    for group in range(len(weights)):
        first, own = group * _UNITS, weights[group]
        a = b = c = d = e = f = g = h = spread(0.0)
        for at in range(count):
            value, place = load(inputs, live[at]), np.intp(live[at]) * _UNITS
            a, b = a + value * own[place], b + value * own[place + 1]
            c, d = c + value * own[place + 2], d + value * own[place + 3]
            if _UNITS == 8:
                e, f = e + value * own[place + 4], f + value * own[place + 5]
                g, h = g + value * own[place + 6], h + value * own[place + 7]
        units = a, b, c, d, e, f, g, h
        for unit in range(_UNITS):
            store(outputs, first + unit, max(units[unit] + biases[first + unit], 0.0))
