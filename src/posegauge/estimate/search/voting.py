"""Rough poses from depth, by the votes of point pairs (Drost et al. 2010).

A pair's second point is on the surface or on an edge, since a flat part has nothing else to hold it. The pairs of the
model are those that some direction shows together.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from posegauge.compiled import kernel, lean
from posegauge.estimate.arithmetic import placed, turned, turns_of, vector_in
from posegauge.estimate.lanes import LANES, any_lane, load, spread, store, truncated, where
from posegauge.estimate.options import VOTING, Ballot
from posegauge.estimate.parts.aspects import SAMPLES, Aspects
from posegauge.estimate.parts.tiles import NORMAL, tiled
from posegauge.estimate.threads import in_pieces
from posegauge.geometry.poses import Floats, Indices, Poses, frame_along, invert, make_poses, rotation_from_vector, unit

# A pair's key is its distance and height in steps, and the tilt and bearing of its second normal. The last tilt
# stands for an edge.
_REACH_STEPS, _TILTS, _BEARINGS = 16, 6, 12
_KEYS = _REACH_STEPS * (2 * _REACH_STEPS + 1) * (_TILTS + 1) * _BEARINGS
_TILT_COSINES = np.cos((np.arange(_TILTS - 1) + 0.5) * np.pi / 8)
_TURNS = 32
# A slot fits in two bytes, so that more of the table stays in the processor's cache.
_MOST_OWNERS = 2**16 // _TURNS
# The last row of a tile of second points.
_IS_EDGE = 6
# Votes are whole numbers, in these parts of a unit of information.
_VOTE_SCALE = 8


class Pairs(NamedTuple):
    """The `slots` of a key begin at its place in `starts`. A slot is a point of the model times _TURNS, plus a turn."""

    starts: Indices
    slots: np.ndarray
    weights: np.ndarray
    spans: np.ndarray
    """Only one in so many of the scene's pairs with a key votes."""
    owners: int


class PairTable:
    def __init__(self, aspects: Aspects, rows: Indices, radius: float) -> None:
        """`rows` are the directions that symmetry does not repeat."""
        self._radius, self._step = radius, VOTING.step_radii * radius
        rows = rows[aspects.surfaces[rows, 0, 3:].any(axis=1)]
        surfaces, outlines = aspects.surfaces[rows], aspects.outlines[rows]
        samples = surfaces.reshape(-1, 6)
        firsts, owners = _model_points(samples, VOTING.model_step_radii * radius)
        self._frames = _frames(samples[firsts])
        planes = unit(np.cross(aspects.directions[rows, None], outlines[..., 3:6]))
        seconds = np.concatenate([surfaces, np.concatenate([outlines[..., :3], planes], axis=2)], axis=1)
        are_edges = np.broadcast_to(np.arange(2 * SAMPLES) >= SAMPLES, seconds.shape[:2])
        seconds = tiled(np.dstack([seconds, are_edges]))
        entries = _model_pairs(invert(self._frames), owners.reshape(len(rows), SAMPLES), seconds, self._step)
        self._pairs = _sorted_pairs(entries, len(firsts))

    def vote(self, surface: Floats, edges: Floats, ballot: Ballot, most_references: int) -> tuple[Poses, Floats]:
        """Poses of the part's centre and their votes, from rows of a point and a normal."""
        surface = thinned(surface, self._step)
        edges = thinned(np.hstack([edges[:, :3], edges[:, 3:] * np.sign(edges[:, 3:4])]), self._step)
        if not (len(surface) and len(edges) and len(self._frames)):
            return np.zeros((0, 4, 4)), np.zeros(0)
        # The middle of a floor has many pairs, and no part.
        tree = KDTree(edges[:, :3], balanced_tree=False, compact_nodes=False)
        gaps = tree.query(surface[:, :3], distance_upper_bound=2 * VOTING.near_edge_radii * self._radius)[0]
        references = surface[gaps < VOTING.near_edge_radii * self._radius]
        references = thinned(references, ballot.reference_step_radii * self._radius)
        chosen = np.sort(np.random.default_rng(0).permutation(len(references))[:most_references])
        frames = _frames(references[chosen])
        surface = thinned(surface[np.isfinite(gaps)], VOTING.surface_step_radii * self._radius)
        seconds = np.vstack([surface, edges])
        places = _strip_places(seconds[:, :2], self._step)
        order = np.argsort(places, kind="stable")
        seconds = np.column_stack([seconds[order], order >= len(surface)])
        given = tiled(seconds), places[order], self._step, self._pairs, ballot.poses_each
        inverses, own_places = invert(frames), _strip_places(frames[:, :2, 3], self._step)
        pieces = in_pieces(
            lambda rows: _vote(inverses[rows], own_places[rows], *given),
            len(frames),
            size=128,
        )
        slots, votes = map(np.concatenate, zip(*pieces, strict=True))
        owners, turns = np.divmod(slots, _TURNS)
        rolls = make_poses(rotation_from_vector(np.outer(np.arange(_TURNS), [-2 * np.pi / _TURNS, 0, 0])))
        poses = frames[:, None] @ rolls[turns] @ invert(self._frames)[owners]
        return poses[votes > 0], votes[votes > 0]


def _model_points(samples: Floats, step: float) -> tuple[Indices, Indices]:
    """The samples that stand for the model, and which of them stands for each. An intricate part gets a longer step."""
    _, firsts, owners = np.unique(_cells(samples, step), return_index=True, return_inverse=True)
    return (firsts, owners) if len(firsts) <= _MOST_OWNERS else _model_points(samples, 1.1 * step)


def _sorted_pairs(entries: Indices, owners: int) -> Pairs:
    entries.sort()
    keys, slots = np.divmod(entries, _TURNS * max(owners, 1))
    starts = np.searchsorted(keys, np.arange(_KEYS + 1))
    shares = np.diff(starts) / (_TURNS * max(owners, 1))
    # A pair that the part has everywhere says little, and is the dearest to count.
    spans = 2 ** np.clip(np.floor(np.log2(np.diff(starts) / VOTING.common_pairs + 1)), 0, 4)
    weights = _VOTE_SCALE * np.log1p(1 / (shares + 0.001)) * np.sqrt(spans)
    return Pairs(starts, slots.astype(np.uint16), weights.astype(np.uint16), spans.astype(np.uint8), owners)


def _strip_places(points: Floats, step: float) -> Floats:
    """Points in order of this lie in strips, each half a reach wide, and within a strip in order of y."""
    return np.floor(points[:, 0] / (step * _REACH_STEPS / 2)) * 2**20 + points[:, 1] / step


def _frames(points: Floats) -> Poses:
    return make_poses(frame_along(points[:, 3:]), points[:, :3])


def _cells(points: Floats, step: float) -> Indices:
    cells = np.hstack([np.floor(points[:, :3] / step) % 4096, np.rint(1.4 * points[:, 3:]) + 1]).astype(np.intp)
    return cells @ np.array([2**30, 2**18, 2**6, 16, 4, 1])[: cells.shape[1]]


def thinned(points: Floats, step: float) -> Floats:
    """One row for each cube and, if the rows have normals, each way of facing."""
    return points[np.unique(_cells(points, step), return_index=True)[1]]


@lean
def _describe(frame: Poses, seconds: np.ndarray, step: float, described: np.ndarray) -> bool:
    """The keys of a tile's pairs, or -1, and their turns about the first point's normal, as two rows of `described`.

    `frame` takes that point to the x axis. Returns whether any pair has a key.
    """
    height, u, v = placed(frame, seconds)
    height, u, v = height * (1 / step), u * (1 / step), v * (1 / step)
    has_key = (u * u + v * v >= 2) & (u * u + v * v + height * height < _REACH_STEPS**2)
    if not any_lane(has_key):
        return False
    upright, normal_u, normal_v = turned(frame, *vector_in(seconds, NORMAL))
    tilt, is_edge = spread(0), load(seconds, _IS_EDGE) > 0
    for cosine in _TILT_COSINES:
        tilt += upright < cosine
    tilt = where(is_edge, _TILTS, tilt)
    turns = turns_of(u * normal_u + v * normal_v, u * normal_v - v * normal_u)
    # An edge's normal has no sign.
    bearing = where(tilt > 0, truncated(turns * where(is_edge, 2 * _BEARINGS, _BEARINGS) + 0.5) % _BEARINGS, 0)
    place = truncated(np.sqrt(u * u + v * v)) * (2 * _REACH_STEPS + 1) + truncated(height + (_REACH_STEPS + 0.5))
    store(described, 0, where(has_key, (place * (_TILTS + 1) + tilt) * _BEARINGS + bearing, -1))
    store(described, 1, truncated(turns_of(u, v) * _TURNS) % _TURNS)
    return True


@kernel
def _model_pairs(frames: Poses, owners: Indices, seconds: np.ndarray, step: float) -> Indices:
    """Each distinct key, first point and turn, as one number."""
    entries, count = np.empty(owners.size * seconds.shape[1] * LANES, np.int64), 0
    seen, described = np.zeros(_KEYS, np.uint32), np.zeros((2, LANES), np.int32)
    for owner, frame in enumerate(frames):
        seen[:] = 0
        for aspect in np.unique(np.nonzero(owners == owner)[0]):
            for tile in range(seconds.shape[1]):
                for lane in range(LANES if _describe(frame, seconds[aspect, tile], step, described) else 0):
                    key, turn = described[0, lane], described[1, lane]
                    if key >= 0 and not seen[key] >> turn & 1:
                        seen[key] |= 1 << turn
                        entries[count] = (key * len(frames) + owner) * _TURNS + turn
                        count += 1
    return entries[:count].copy()


@kernel
def _vote(
    inverses: Poses, own_places: Floats, seconds: np.ndarray, places: Floats, step: float, pairs: Pairs, count: int
) -> tuple[Indices, Floats]:
    """For each reference the best `count` slots. `seconds` are tiles of points, in the order of their `places`."""
    chosen, votes = np.zeros((len(inverses), count), np.intp), np.zeros((len(inverses), count))
    tally, seen = np.zeros(pairs.owners * _TURNS, np.uint16), np.zeros(_KEYS, np.uint32)
    described = np.zeros((2, LANES), np.int32)
    for reference, inverse in enumerate(inverses):
        tally[:] = 0
        seen[:] = 0
        for strip in range(-2, 3):
            middle = own_places[reference] + strip * 2**20
            first, last = np.searchsorted(places, middle - _REACH_STEPS), np.searchsorted(places, middle + _REACH_STEPS)
            for tile in range(first // LANES, (last + LANES - 1) // LANES):
                if _describe(inverse, seconds[tile], step, described):
                    _tally(described, pairs, seen, tally)
        _keep_best(tally, chosen[reference], votes[reference])
    return chosen, votes


@lean
def _tally(described: np.ndarray, pairs: Pairs, seen: np.ndarray, tally: np.ndarray) -> None:
    for lane in range(LANES):
        key, turn = described[0, lane], described[1, lane]
        if key < 0 or lane & (pairs.spans[key] - 1) or seen[key] >> turn & 1:
            continue
        seen[key] |= 1 << turn
        weight, back, mask = pairs.weights[key], np.uint64(_TURNS - turn), np.uint64(_TURNS - 1)
        for index in range(np.uint64(pairs.starts[key]), np.uint64(pairs.starts[key + 1])):
            slot = np.uint64(pairs.slots[index])
            tally[slot & ~mask | (slot + back) & mask] += weight


@lean
def _keep_best(tally: np.ndarray, chosen: Indices, votes: Floats) -> None:
    """Each point of the model offers only its best turn."""
    weakest = 0
    for first in range(0, len(tally), _TURNS):
        best = np.uint16(0)
        for turn in range(_TURNS):
            best = max(best, tally[np.uint64(first + turn)])
        if best > votes[weakest]:
            slot = first
            while tally[slot] != best:
                slot += 1
            votes[weakest], chosen[weakest] = best, slot
            for place in range(len(votes)):
                weakest = place if votes[place] < votes[weakest] else weakest
